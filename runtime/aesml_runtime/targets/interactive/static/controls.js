// The what-if form, read as edits to the spec. Only what was moved is an edit.

const form = document.getElementById("what-if");
const rule = form.elements.aggregate;
const priority = document.getElementById("priority");
const sliders = [...form.querySelectorAll("[type=range]")];
const declared = { rule: rule.value, order: [...priority.children] };
// A slider rests on the step nearest to the declared value, which need not be the value itself.
const resting = new Map(sliders.map((slider) => [slider, slider.value]));

const moved = (slider) => slider.value !== resting.get(slider);
const written = (number) => number.replace("-", "−");

export function edits() {
  const found = {};
  for (const slider of sliders.filter(moved)) {
    const path = slider.name.split(" ");
    const key = path.pop();
    path.reduce((within, step) => (within[step] ??= Object.create(null)), found)[key] = slider.valueAsNumber;
  }
  const order = [...priority.children];
  const reordered = order.some((item, place) => item !== declared.order[place]);
  if (rule.value !== declared.rule) found.aggregate = rule.value;
  if (rule.value !== "lexicographic") delete found.tolerance;
  else if (found.aggregate || reordered) found.priority = order.map((item) => item.dataset.name);
  return found;
}

function redraw() {
  for (const slider of sliders) {
    const label = slider.closest("label");
    const was = written(slider.defaultValue);
    label.classList.toggle("moved", moved(slider));
    label.querySelector("output").textContent = moved(slider) ? `${was} → ${written(slider.value)}` : was;
  }
  document.getElementById("meaning").textContent = rule.selectedOptions[0].dataset.meaning;
  document.getElementById("ranked").hidden = rule.value !== "lexicographic";
  document.getElementById("reset").disabled = !Object.keys(edits()).length;
}

export function onEdit(changed) {
  const update = () => {
    redraw();
    changed();
  };
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", () => {
    priority.append(...declared.order);
    sliders[0].focus(); // the button is about to be disabled
    setTimeout(update); // the event comes before the values are put back
  });
  priority.addEventListener("click", ({ target }) => {
    const item = target.closest("button")?.parentElement;
    item?.previousElementSibling && item.after(item.previousElementSibling);
    update();
  });
  redraw();
}

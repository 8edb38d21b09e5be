// One work, or two side by side, as the address names them: `#3` or `#3,5`.

import { edits } from "./controls.js";
import { cards } from "./gallery.js";
import { ask, latest, reporting, say } from "./server.js";

const [overview, view] = ["overview", "view"].map((id) => document.getElementById(id));
let shown = "";
let decider = "";

const addressed = () => location.hash.match(/^#\d+(,\d+)?$/)?.[0].slice(1) ?? "";

export const refresh = latest(async () => {
  const wanted = addressed();
  if (!wanted) return close();
  const [index, other] = wanted.split(",");
  const html = await (await ask(`/works/${index}/view${other ? `?beside=${other}` : ""}`, edits())).text();
  if (wanted === shown) return follow(html);
  view.innerHTML = html;
  shown = wanted;
  [overview.hidden, view.hidden] = [true, false];
  if (!other) link(index);
  scrollTo(0, 0);
  view.querySelector("h3").focus({ preventScroll: true });
});

function close() {
  if (!shown) return;
  [overview.hidden, view.hidden] = [false, true];
  view.replaceChildren();
  document.querySelector(`#gallery [data-index="${parseInt(shown)}"] a`)?.focus();
  shown = "";
}

/** Swap only the parts that depend on the policy, so that a track plays on and a half-typed reason stays. */
function follow(html) {
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  const parts = fresh.querySelectorAll("[data-live]");
  view.querySelectorAll("[data-live]").forEach((part, place) => {
    parts[place].querySelector("details")?.toggleAttribute("open", part.querySelector("details").open);
    part.replaceWith(parts[place]);
  });
}

function link(index) {
  const listed = cards().filter((card) => !card.hidden || card.dataset.index === index);
  const place = listed.findIndex((card) => card.dataset.index === index);
  for (const step of view.querySelectorAll("[data-step]")) {
    const card = listed[place + Number(step.dataset.step)];
    if (card) step.href = `#${card.dataset.index}`;
  }
  const others = cards().filter((card) => card.dataset.index !== index);
  const options = others.map((card) => new Option(card.querySelector(".title").textContent, card.dataset.index));
  view.querySelector(".beside select").append(new Option("Choose another work", ""), ...options);
  view.querySelector("[name=by]")?.setAttribute("value", decider);
}

async function record(form) {
  const ruling = Object.fromEntries(new FormData(form));
  form.inert = true; // an entry cannot be taken back, so a double click must not make two
  await ask(`/works/${shown}/ruling`, ruling).finally(() => (form.inert = false));
  form.elements.by.defaultValue = decider = ruling.by;
  form.reset();
  form.querySelector("button").focus();
  say("The decision is in the log.");
}

export function onRuling(recorded) {
  view.addEventListener("submit", reporting(async (event) => {
    event.preventDefault();
    if (event.target.id !== "ruling") return (location.hash = `${shown},${event.target.querySelector("select").value}`);
    await record(event.target);
    await recorded();
  }));
}

view.addEventListener("click", ({ target }) => {
  if (!target.dataset.seek) return;
  const player = target.parentElement.querySelector("audio");
  player.currentTime = Number(target.dataset.seek);
  reporting(() => player.play())();
});

// Adding works: by the button, or by dropping files anywhere on the page.

import { ask, reporting, say } from "./server.js";

const [dialog, picker] = ["upload", "file"].map((id) => document.getElementById(id));
const form = dialog.querySelector("form");

function confirmed(file) {
  document.getElementById("upload-name").textContent = file.name;
  form.reset();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

export function onUpload(added) {
  const add = reporting(async (file) => {
    if (!(await confirmed(file))) return;
    const body = new FormData();
    body.set("columns", JSON.stringify(Object.fromEntries(new FormData(form))));
    body.set("file", file);
    say(`Reading ${file.name}…`);
    const { index } = await (await ask("/works", body)).json();
    say("");
    await added(index);
  });
  let queue = Promise.resolve();
  const take = (files) => [...files].forEach((file) => (queue = queue.then(() => add(file))));

  document.getElementById("add").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    take(picker.files);
    picker.value = "";
  });
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", name === "dragover");
      if (name === "drop") take(event.dataTransfer.files);
    });
  }
  // A picture dragged from the gallery would otherwise count as a new file.
  addEventListener("dragstart", (event) => event.target.matches?.("img, a") && event.preventDefault());
}

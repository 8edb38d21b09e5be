// Ties the page's parts together.

import { edits, onEdit } from "./controls.js";
import * as gallery from "./gallery.js";
import { ask, latest, reporting, say } from "./server.js";
import { onUpload } from "./upload.js";
import * as view from "./view.js";

const propose = document.getElementById("propose");

const judge = latest(async () => {
  const answer = await (await ask("/what-if", edits())).json();
  await gallery.show(answer);
  propose.disabled = !answer.what_if;
});

const refresh = () => Promise.all([judge(), view.refresh()]);

onEdit(() => {
  say("");
  refresh();
});
onUpload(async (index) => {
  await judge();
  location.hash = index;
});
view.onRuling(async () => {
  await gallery.reload();
  await refresh();
});
addEventListener("hashchange", () => {
  say("");
  view.refresh();
});
addEventListener("focus", judge); // another screen may have added a work

propose.addEventListener("click", reporting(async () => {
  say("Working out what the change would mean…");
  const archive = URL.createObjectURL(await (await ask("/proposal", edits())).blob());
  Object.assign(document.createElement("a"), { href: archive, download: "proposal.zip" }).click();
  say("Downloaded proposal.zip, with the edited spec, its diff and what it would change. The policy is as it was.");
}));
document.getElementById("skip").addEventListener("click", (event) => {
  event.preventDefault();
  document.getElementById("main").focus();
});

refresh();

// The cards of the candidates and of the shortlist.

import { ask, plain } from "./server.js";

const SHORTLIST_SHOWN = 12;
const [gallery, shortlist, status, notes, filter, search] = ["gallery", "shortlist", "status", "notes", "filter", "search"].map(
  (id) => document.getElementById(id),
);

export const cards = () => [...gallery.children];

export async function reload() {
  gallery.innerHTML = await (await ask("/gallery")).text();
  shortlist.replaceChildren();
}

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function paint(card, { standings, declared, scores, words }) {
  const index = card.dataset.index;
  const [state, was] = [card.querySelector(".state"), card.querySelector(".was")];
  card.dataset.standing = standings[index];
  state.className = `state ${standings[index]}`;
  write(state, words[standings[index]]);
  write(card.querySelector(".number"), scores[index]);
  was.hidden = standings[index] === declared[index];
  write(was, `was ${words[declared[index]].toLowerCase()}`);
}

function summary({ what_if, standings, declared, shortlist, fault }) {
  const count = (...wanted) => standings.filter((standing) => wanted.includes(standing)).length;
  const changed = standings.filter((standing, index) => standing !== declared[index]).length;
  const counts = [
    `${count("accept", "selected")} accepted (${shortlist.length} shortlisted)`,
    `${count("refer")} referred`,
    `${count("reject")} rejected`,
    ...(count("decline") ? [`${count("decline")} declined`] : []),
  ].join(", ");
  if (!what_if) return `Declared policy: ${counts}.`;
  const refused = fault ? ` It could not be adopted: ${plain(fault)}.` : "";
  return `What-if, not the policy: ${counts}. ${changed} ${changed === 1 ? "work changes" : "works change"}.${refused}`;
}

export async function show(answer) {
  if (answer.standings.length !== gallery.children.length) await reload(); // someone has added a work
  const known = cards().filter((card) => card.dataset.index < answer.standings.length);
  const byIndex = new Map(known.map((card) => [Number(card.dataset.index), card]));
  const shown = new Map([...shortlist.children].map((card) => [Number(card.dataset.index), card]));
  const picks = answer.shortlist.slice(0, SHORTLIST_SHOWN).map((i) => shown.get(i) ?? byIndex.get(i).cloneNode(true));
  for (const card of [...known, ...picks]) paint(card, answer);
  for (const card of picks) card.hidden = false;
  shortlist.replaceChildren(...picks);

  const more = answer.shortlist.length - picks.length;
  const remarks = answer.notes.map(plain);
  if (more || !picks.length) remarks.unshift(more ? `And ${more} more, marked below.` : "No work is shortlisted.");
  write(notes, remarks.join(" "));
  write(status, summary(answer));
  status.classList.toggle("what-if", answer.what_if);
  sift();
}

function sift() {
  const sought = search.value.trim().toLowerCase();
  for (const card of cards()) {
    const { standing } = card.dataset;
    const kinds = ["", standing, standing === "selected" && "accept", !card.querySelector(".was").hidden && "changed"];
    const found = !sought || [".title", ".maker"].some((part) => card.querySelector(part).textContent.toLowerCase().includes(sought));
    card.hidden = !(found && kinds.includes(filter.value));
  }
}

filter.addEventListener("change", sift);
search.addEventListener("input", sift);

// The cards of the candidates and of the shortlist.

import { ask, plain } from "./server.js";

const SHORTLIST_SHOWN = 12;
const CHANGES_SHOWN = 10;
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
  if (card.dataset.standing !== standings[index]) {
    card.dataset.standing = standings[index];
    state.className = `state ${standings[index]}`;
  }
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

/** The first works that a what-if changes, since their cards may be far down the page. */
function listChanges(known, { standings, declared, words }) {
  const changed = known.filter(({ dataset: { index } }) => standings[index] !== declared[index]);
  const items = changed.slice(0, CHANGES_SHOWN).map((card) => {
    const { index } = card.dataset;
    const move = `${words[declared[index]]} → ${words[standings[index]]}`.toLowerCase();
    const item = Object.assign(document.createElement("li"), { className: "was" });
    const textContent = `${card.querySelector(".title").textContent}: ${move}`;
    item.append(Object.assign(document.createElement("a"), { href: `#${index}`, textContent }));
    return item;
  });
  document.getElementById("changes").replaceChildren(...items);
}

export async function show(answer) {
  if (answer.standings.length !== gallery.children.length) await reload(); // someone has added a work
  const known = cards().filter((card) => card.dataset.index < answer.standings.length);
  const byIndex = new Map(known.map((card) => [Number(card.dataset.index), card]));
  const shown = new Map([...shortlist.children].map((card) => [Number(card.dataset.index), card]));
  const picks = answer.shortlist.slice(0, SHORTLIST_SHOWN).map((i) => shown.get(i) ?? byIndex.get(i).cloneNode(true));
  for (const card of [...known, ...picks]) paint(card, answer);
  for (const card of picks) card.hidden = false;
  const same = picks.length === shown.size && picks.every((card, place) => card === shortlist.children[place]);
  if (!same) shortlist.replaceChildren(...picks); // which would take the keyboard's focus from them

  const more = answer.shortlist.length - picks.length;
  const remarks = answer.notes.map(plain);
  if (more || !picks.length) remarks.unshift(more ? `And ${more} more, marked below.` : "No work is shortlisted.");
  write(notes, remarks.join(" "));
  listChanges(known.filter((card) => !picks.some((pick) => pick.dataset.index === card.dataset.index)), answer);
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

// Filters, searches and pages the cards. They come rendered and escaped, so no offset is read here.
"use strict";

const PAGE_SIZE = 25;
const [cards, controls, search, filter, order, count, pager, previous, next, page, pages] =
  "cards controls search filter order count pager previous next page pages"
    .split(" ")
    .map((id) => document.getElementById(id));
const shortcuts = document.querySelectorAll("[data-filter]");

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const numeral = (number) => number.toLocaleString("en");

const rows = Array.from(cards.children, (holder) => ({ holder, ...holder.dataset }));
let matches = rows;
let current = 1;

function select() {
  const terms = folded(search.value).split(/\s+/).filter(Boolean);
  matches = rows.filter(
    (row) =>
      (!filter.value || filter.value === row.standing || filter.value === row.kind) &&
      terms.every((term) => (row.folded ??= folded(row.words)).includes(term)),
  );
  if (order.value === "input") matches.sort((one, other) => one.number - other.number);
  for (const button of shortcuts) {
    button.setAttribute("aria-pressed", button.dataset.filter === filter.value);
  }
  show(1);
}

function show(wanted) {
  const last = Math.max(Math.ceil(matches.length / PAGE_SIZE), 1);
  current = Math.min(Math.max(Math.trunc(wanted) || 1, 1), last);
  const first = (current - 1) * PAGE_SIZE;
  const shown = matches.slice(first, first + PAGE_SIZE);
  cards.innerHTML = shown.map((row) => row.holder.textContent).join("");
  count.textContent = shown.length
    ? `${numeral(first + 1)}–${numeral(first + shown.length)} of ${numeral(matches.length)}`
    : "No reply matches";
  pager.hidden = last === 1;
  previous.disabled = current === 1;
  next.disabled = current === last;
  page.value = current;
  page.max = last;
  pages.textContent = numeral(last);
  // The controls stick to the top of the window, and the list should start just below them.
  const hidden = controls.getBoundingClientRect().bottom - cards.getBoundingClientRect().top;
  if (hidden > 0) scrollBy(0, -hidden);
}

function turnTo(wanted) {
  show(wanted);
  cards.firstElementChild?.focus();
}

for (const control of [search, filter, order]) control.addEventListener("input", select);
for (const button of shortcuts) {
  button.addEventListener("click", () => {
    filter.value = filter.value === button.dataset.filter ? "" : button.dataset.filter;
    select();
  });
}
previous.addEventListener("click", () => turnTo(current - 1));
next.addEventListener("click", () => turnTo(current + 1));
page.addEventListener("change", () => turnTo(page.valueAsNumber));
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.select();
  }
});

controls.hidden = false;
select();


// The whole input of a reply, to read and to download. store.py says how it is packed.
const inputBlocks = Array.from(document.querySelectorAll("[data-first]"), (holder) => ({
  holder,
  first: Number(holder.dataset.first),
}));

async function pieceAt(number) {
  const block = inputBlocks.findLast((one) => one.first <= number);
  block.pieces ??= unpack(block.holder);
  return (await block.pieces)[number - block.first];
}

// A value as JSON, or for a list each item as JSON.
async function valueAt(number) {
  let piece = await pieceAt(number);
  if (typeof piece === "string") return piece;
  const items = [];
  for (; piece.length; piece = await pieceAt(piece[0])) items.push(await pieceAt(piece[1]));
  return items.reverse();
}

async function lineOf(entry, mark) {
  const fields = Object.entries(entry.names);
  for (const [name, value] of Object.entries(labelFields(mark))) fields.push([name, JSON.stringify(value)]);
  for (const [name, number] of Object.entries(entry.fields)) {
    const value = await valueAt(number);
    fields.push([name, Array.isArray(value) ? `[${value.join(", ")}]` : value]);
  }
  return `{${fields.map(([name, value]) => `"${name}": ${value}`).join(", ")}}\n`;
}

async function download(labelled, suffix) {
  const chosen = labelled.toSorted((one, other) => one.number - other.number);
  const theirMarks = chosen.map((row) => marks.get(row.key));
  const lines = [];
  for (const [at, entry] of (await entriesOf(chosen)).entries()) lines.push(await lineOf(entry, theirMarks[at]));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  link.download = `${labelling.dataset.log.replace(/\.(jsonl?|ndjson|csv|tsv)(\.gz)?$/i, "")}-${suffix}.jsonl`;
  link.click();
}

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Control codes and marks that reorder text are shown as they are on the cards.
const printable = (text) => text.replaceAll("\r", " ").replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");

// A number that JavaScript would round, or cannot read, is shown as it was written.
function parsed(json) {
  try {
    return JSON.parse(json, (_, value, { source } = {}) =>
      typeof value === "number" && source ? JSON.rawJSON(source) : value,
    );
  } catch {
    return json;
  }
}

function wording(value) {
  if (typeof value === "string") return value;
  const inner = value.parts?.map(wording).filter(Boolean).join("\n");
  if (value.kind === "tool_call") return `Calls ${value.name} ${JSON.stringify(value.arguments)}`;
  if (value.kind === "tool_result") return `${value.name ?? "A tool"} ${value.failed ? "failed" : "returned"}: ${inner}`;
  if (value.kind === "unread") return `[${value.what}, which was not read]`;
  if (value.kind === "document" && value.title) return `${value.title}\n${value.text}`;
  return inner ?? value.content ?? value.text ?? JSON.stringify(value);
}

const INPUT_NAMES = { history: "Message", prompt: "Prompt", sources: "Source", tools: "Tool", samples: "Sample", response: "Reply", tool_calls: "Call" };

async function wholeInput(entry) {
  const list = element("dl");
  // It scrolls, which the keyboard must be able to do.
  list.tabIndex = 0;
  for (const [name, title] of Object.entries(INPUT_NAMES).filter(([one]) => one in entry.fields)) {
    const value = await valueAt(entry.fields[name]);
    for (const [at, item] of [value].flat().map(parsed).entries()) {
      const place = name === "sources" && item.id ? wording(item.id) : at;
      const heading = Array.isArray(value) ? `${title} ${place}${item.role ? ` · ${item.role}` : ""}` : title;
      list.append(element("dt", printable(heading)), element("dd", printable(wording(item))));
      list.lastChild.dir = "auto";
    }
  }
  return list;
}

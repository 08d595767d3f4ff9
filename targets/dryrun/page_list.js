// This file is the list of changes, and the data that the whole page shares.

/** @typedef {{address: string, action: string, needs: number[], isDeferred?: boolean}} Task */
/** @typedef {{kind: string, layer: number, tasks: number[], needs: number[]}} Bundle */

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {HTMLElement[]}
 */
function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/**
 * Makes an element. Text is appended as text, so nothing from the plan is ever parsed as markup.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node|string)} children
 * @returns {HTMLElement}
 */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

/** @type {{tasks: Task[], bundles: Bundle[]}} */
const { tasks, bundles } = JSON.parse(all("#data")[0].textContent);
const rows = all("#list .change");
const rowTexts = rows.map((row) => row.textContent.toLowerCase());

/** @type {HTMLElement[][]} The rows of each task. */
const rowsOf = tasks.map(() => []);
rows.forEach((row) => rowsOf[Number(row.dataset.task)].push(row));

/** @type {[RegExp, string][]} */
const lineTones = [
  [/^\s+\+/, "create"],
  [/^(\s+-|public:|destructive:|refused:|cannot be applied:)/, "delete"],
  [/^(note|because of):/, "note"],
];

/**
 * Returns the lines of a diff, each in its colour.
 * @param {string} text
 * @returns {HTMLElement[]}
 */
function paint(text) {
  return text.split(/^/m).map((line) => {
    const tone = lineTones.find(([pattern]) => pattern.test(line));
    return element("span", { class: tone?.[1] ?? "plain" }, line);
  });
}

/** @returns {void} */
function prepareList() {
  all(".topic > .change pre").forEach((pre) => pre.replaceChildren(...paint(pre.textContent)));
  rows.forEach((row) => row.firstElementChild.prepend(element("a", { href: "#task-" + row.dataset.task }, "in the graph")));
}

/**
 * Hides the changes that the filter rejects.
 * @returns {boolean[]} whether each task passes the filter
 */
function filterList() {
  const words = /** @type {HTMLInputElement} */ (all("#filter")[0]).value.toLowerCase().split(" ").filter(Boolean);
  const leftOut = all("nav [type=checkbox]:not(:checked)").map((input) => input.getAttribute("value"));
  /** @type {(text: string) => boolean} */
  const hasWords = (text) => words.every((word) => text.includes(word));
  rows.forEach((row, i) => (row.hidden = leftOut.some((action) => row.classList.contains(action)) || !hasWords(rowTexts[i])));
  all(".group, .topic").forEach((holder) => (holder.hidden = !holder.querySelector(".change:not([hidden])")));
  all(".group").forEach((group) => group.toggleAttribute("open", words.length > 0));

  const shown = rows.filter((row) => !row.hidden).length;
  all("#count")[0].textContent = shown < rows.length ? `${shown} of ${rows.length} changes` : "";
  return tasks.map((task, i) => (rowsOf[i].length > 0 ? rowsOf[i].some((row) => !row.hidden) : hasWords(task.address.toLowerCase())));
}

// This uses a plan's page in a frame, as a reviewer would, and prints what it saw for html_test.go.

const frame = /** @type {HTMLIFrameElement} */ (document.querySelector("iframe"));

/** @type {(selector: string) => HTMLElement[]} */
const visible = (selector) => [...frame.contentDocument.querySelectorAll(selector)].filter((one) => one.checkVisibility());
/** @type {(selector: string) => string[]} */
const texts = (selector) => visible(selector).map((one) => one.textContent.trim());
/** @type {(selector: string) => string[]} */
const titles = (selector) => visible(selector).map((box) => box.querySelector("title").textContent);
/** @type {(event: string) => Promise<Event>} */
const next = (event) => new Promise((done) => frame.contentWindow.addEventListener(event, done, { once: true }));

/**
 * Clicks whatever is on top in the middle of an element, which must therefore be in the window.
 * @param {Element} target
 * @returns {Promise<void>}
 */
async function click(target) {
  const { x, y, width, height } = target.getBoundingClientRect();
  const moved = next("hashchange");
  const onTop = frame.contentDocument.elementFromPoint(x + width / 2, y + height / 2);
  onTop.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
  await moved;
}

/**
 * @param {string} words
 * @returns {void}
 */
function filter(words) {
  const input = frame.contentDocument.querySelector("#filter");
  input.value = words;
  input.dispatchEvent(new Event("input", { bubbles: true }));
}

/** @returns {{boxes: number, outside: number, overlapping: number, leastHeight: number, scrolls: boolean}} */
function measure() {
  const { innerWidth, innerHeight } = frame.contentWindow;
  const canvas = visible("#canvas")[0].getBoundingClientRect();
  const boxes = visible("svg rect").map((box) => box.getBoundingClientRect());
  /** @type {(box: DOMRect) => boolean} */
  const isInside = (box) =>
    box.left >= 0 && box.top >= canvas.top && box.right <= Math.min(innerWidth, canvas.right) &&
    box.bottom <= Math.min(innerHeight, canvas.bottom);
  /** @type {(a: DOMRect, b: DOMRect) => boolean} */
  const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const root = frame.contentDocument.documentElement;
  return {
    boxes: boxes.length,
    outside: boxes.filter((box) => !isInside(box)).length,
    overlapping: boxes.filter((a) => boxes.some((b) => overlap(a, b))).length,
    leastHeight: Math.min(...boxes.map((box) => box.height)),
    scrolls: root.scrollWidth > innerWidth || root.scrollHeight > innerHeight,
  };
}

/**
 * @param {string} path
 * @param {number} width
 * @returns {Promise<object>}
 */
async function review(path, width) {
  Object.assign(frame, { width, height: 800, src: `${path}?${width}` });
  await new Promise((done) => frame.addEventListener("load", done, { once: true }));
  const page = frame.contentDocument;
  const seen = {
    sections: visible(".topic").map((topic) => topic.dataset.topic),
    firstText: texts("#list summary")[0],
    isGraphFirst: visible("svg").length > 0,
    changes: page.querySelectorAll(".change").length,
  };

  await click(visible("#to-graph")[0]);
  seen.overview = measure();
  seen.stroke = frame.contentWindow.getComputedStyle(visible("svg .create rect")[0]).stroke;
  filter("launchtemplate/general m7i.xlarge");
  seen.litBundles = titles("svg a:not(.faded)");
  await click(visible("svg a:not(.faded) rect")[0]);
  seen.bundle = measure();
  seen.litTasks = titles("svg a:not(.faded)");
  await click(visible("svg a:not(.faded) rect")[0]);
  seen.task = measure();
  seen.chosen = titles("svg .chosen");
  const middle = visible("svg .chosen")[0].getBoundingClientRect().top;
  /** @type {(side: number) => string[]} */
  const beside = (side) =>
    visible("svg a")
      .filter((box) => Math.sign(box.getBoundingClientRect().top - middle) === side)
      .map((box) => box.querySelector("title").textContent)
      .sort();
  Object.assign(seen, { above: beside(-1), below: beside(1), edges: visible("svg path").length, diff: texts("aside")[0] });

  await click(visible("#to-list")[0]);
  seen.filtered = visible(".change > summary").map((summary) => summary.lastChild.textContent);
  filter("img src");
  const link = visible(".change > summary a")[0];
  link.scrollIntoView();
  await click(link);
  seen.markup = texts("#drawing")[0];
  await click(visible("#to-list")[0]);
  filter("");
  page.querySelector("input[value=create]").click();
  seen.withoutCreates = visible(".topic").length;
  return { ...seen, foreign: page.querySelectorAll("img, script, link").length - 2, title: page.title };
}

window.addEventListener("load", async () => {
  const report = document.querySelector("#seen");
  try {
    const seen = {};
    for (const path of ["example", "large"]) {
      for (const width of [1280, 420]) {
        seen[`${path} at ${width}`] = await review("/" + path, width);
      }
    }
    report.textContent = JSON.stringify(seen);
  } catch (error) {
    report.textContent = error.stack;
  }
});

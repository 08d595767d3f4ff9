// This file chooses what the page shows, by the address's fragment: the list, #graph, #bundle-N or #task-N.

/** The gravest comes first. */
const actions = ["delete", "replace", "update", "create", "unchanged"];
/** @type {Record<string, string>} */
const signs = { delete: "- ", replace: "± ", update: "~ ", create: "+ ", unchanged: "" };
/** A layer with more tasks than this is drawn in bundles, or cut. The panel beside the drawing names them all. */
const maxBoxes = 30;

/** @type {number[][]} The tasks that depend on each task. */
const usersOf = tasks.map(() => []);
tasks.forEach((task, i) => task.needs.forEach((need) => usersOf[need].push(i)));
/** @type {number[]} */
const bundleOf = [];
bundles.forEach((bundle, i) => bundle.tasks.forEach((task) => (bundleOf[task] = i)));
/** @type {boolean[]} Whether each task passes the filter. */
let passes = [];

/**
 * @param {number} i
 * @returns {Box}
 */
function taskBox(i) {
  const { address, action } = tasks[i];
  const slash = address.indexOf("/");
  const lines = [signs[action] + address.slice(0, slash), address.slice(slash + 1)];
  return { lines, title: address, href: "#task-" + i, classes: action + (passes[i] ? "" : " faded"), needs: [] };
}

/**
 * Returns one line for some tasks of a bundle, in the colour of their gravest change.
 * @param {number[]} members
 * @returns {Box}
 */
function bundleBox(members) {
  const bundle = bundleOf[members[0]];
  const { kind } = bundles[bundle];
  const action = actions.find((one) => members.some((i) => tasks[i].action === one));
  if (members.length === 1) {
    const { address } = tasks[members[0]];
    return { ...taskBox(members[0]), lines: [signs[action] + (address.length <= 30 ? address : kind)] };
  }
  const changing = members.filter((i) => tasks[i].action !== "unchanged").length;
  const count = changing > 0 && changing < members.length ? `${changing} of ${members.length}` : members.length;
  return {
    lines: [`${signs[action]}${kind} (${count})`],
    title: `${members.length} tasks of the kind ${kind}`,
    href: "#bundle-" + bundle,
    classes: action + (members.some((i) => passes[i]) ? "" : " faded"),
    needs: [],
  };
}

/**
 * @param {string} title
 * @param {number[]} members
 * @returns {HTMLElement[]}
 */
function taskList(title, members) {
  const items = members.map((i) => element("li", { class: tasks[i].action }, element("a", { href: "#task-" + i }, tasks[i].address)));
  const heading = element("h2", {}, title + " ", element("span", {}, String(members.length)));
  return members.length > 0 ? [heading, element("ul", {}, ...items)] : [];
}

/**
 * @param {number} i
 * @returns {HTMLElement[]}
 */
function diffOf(i) {
  if (rowsOf[i].length === 0) {
    const state = tasks[i].isDeferred ? "It could not be planned." : "It does not change.";
    return [element("h2", {}, tasks[i].address), element("p", {}, state)];
  }
  return rowsOf[i].flatMap((row) => [
    element("h2", {}, row.firstElementChild.lastChild.textContent),
    element("pre", {}, ...paint(row.querySelector("pre")?.textContent ?? "")),
  ]);
}

/** @returns {void} */
function showOverview() {
  const hint = "Each box is the tasks of one kind, below those that they depend on. Click one to see its tasks and their neighbours.";
  const leads = all(".topic:not([data-topic=create])").flatMap((topic) => {
    const members = all(".change:not([hidden])", topic).map((row) => Number(row.dataset.task));
    return taskList(topic.firstElementChild.firstChild.textContent.trim(), members);
  });
  all("aside")[0].replaceChildren(element("div", { class: "hint" }, element("p", {}, hint), ...leads));

  const boxes = bundles.map((bundle) => bundleBox(bundle.tasks));
  bundles.forEach((bundle, i) => (boxes[i].needs = bundle.needs.map((need) => boxes[need])));
  /** @type {Layer[]} */
  const layers = [];
  bundles.forEach((bundle, i) => (layers[bundle.layer] ??= { boxes: [] }).boxes.push(boxes[i]));
  draw(layers.filter(Boolean), true);
}

/**
 * Returns the box that stands for each of some tasks: its own, or its bundle's if they are many.
 * @param {number[]} members
 * @returns {Map<number, Box>}
 */
function boxesOf(members) {
  if (members.length <= maxBoxes) {
    return new Map(members.map((i) => [i, taskBox(i)]));
  }
  const bundled = [...new Set(members.map((i) => bundleOf[i]))].map((bundle) => members.filter((i) => bundleOf[i] === bundle));
  return new Map(
    bundled.flatMap((some) => {
      const box = bundleBox(some);
      return some.map((i) => [i, box]);
    }),
  );
}

/**
 * Draws some tasks between those that they depend on directly, and those that depend directly on them.
 * @param {number[]} chosen
 * @returns {void}
 */
function showNeighbours(chosen) {
  /** @type {(i: number) => number} */
  const rank = (i) => (passes[i] ? 0 : actions.length) + actions.indexOf(tasks[i].action);
  const drawn = chosen.toSorted((a, b) => rank(a) - rank(b)).slice(0, maxBoxes);
  /** @type {(edgesOf: (i: number) => number[]) => number[]} */
  const beside = (edgesOf) => [...new Set(drawn.flatMap(edgesOf))].filter((i) => !chosen.includes(i));
  const needs = beside((i) => tasks[i].needs);
  const users = beside((i) => usersOf[i]);
  const own = chosen.length === 1 ? diffOf(chosen[0]) : taskList(bundles[bundleOf[chosen[0]]].kind, chosen);
  const back = element("p", {}, element("a", { href: "#graph" }, "← The whole graph"));
  all("aside")[0].replaceChildren(back, ...own, ...taskList("Depends on", needs), ...taskList("Needed by", users));

  const [above, middle, below] = [needs, drawn, users].map(boxesOf);
  /** @type {(box: Box|undefined, need: Box|undefined) => void} */
  const connect = (box, need) => void (box && need && !box.needs.includes(need) && box.needs.push(need));
  for (const [i, box] of middle) {
    box.classes += chosen.length === 1 ? " chosen" : "";
    tasks[i].needs.forEach((need) => connect(box, above.get(need)));
    usersOf[i].forEach((user) => connect(below.get(user), box));
  }
  const cut = drawn.length < chosen.length ? `${drawn.length} of ${chosen.length} tasks; the filter chooses which` : "";
  /** @type {(caption: string, boxes: Map<number, Box>) => Layer} */
  const layer = (caption, boxes) => ({ caption, boxes: [...new Set(boxes.values())] });
  const layers = [layer("Depends on", above), layer(cut, middle), layer("Needed by", below)];
  draw(layers.filter(({ boxes }) => boxes.length > 0), false);
}

/** @returns {void} */
function show() {
  const [view, number] = location.hash.slice(1).split("-");
  const isGraph = ["graph", "bundle", "task"].includes(view);
  all("#list")[0].hidden = isGraph;
  all("#drawing")[0].hidden = !isGraph;
  all("#to-list")[0].ariaCurrent = isGraph ? null : "page";
  all("#to-graph")[0].ariaCurrent = isGraph ? "page" : null;
  const index = Number(number);
  if (view === "task" && tasks[index]) {
    return showNeighbours([index]);
  }
  if (view === "bundle" && bundles[index]) {
    return showNeighbours(bundles[index].tasks);
  }
  if (isGraph) {
    showOverview();
  }
}

/** @returns {void} */
function filterAndShow() {
  passes = filterList();
  show();
}

prepareList();
all("nav")[0].addEventListener("input", filterAndShow);
window.addEventListener("hashchange", show);
window.addEventListener("resize", show);
filterAndShow();

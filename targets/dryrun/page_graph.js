// This file draws boxes in layers, to fit the window.

/**
 * @typedef {object} Box
 * @property {string[]} lines
 * @property {string} title
 * @property {string} href
 * @property {string} classes
 * @property {Box[]} needs the boxes above that it has edges to
 */
/** @typedef {{caption?: string, boxes: Box[]}} Layer */
/** @typedef {{x: number, y: number, width: number, height: number}} Place x is a box's middle, and y its top. */

// These are in pixels, before the drawing is scaled.
const letterWidth = 6.7, lineHeight = 13, boxPadding = 8, boxGap = 12, margin = 12, captionHeight = 22;
const leastLayerGap = 12, mostLayerGap = 70, rowGap = 8;
const maxLetters = 44;

/**
 * @param {string} tag
 * @param {Record<string, string|number>} attributes
 * @param {...(Node|string)} children
 * @returns {SVGElement}
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, String(value)));
  made.append(...children);
  return made;
}

/**
 * Cuts the middle out of a long name, since its ends tell most.
 * @param {string} text
 * @returns {string}
 */
function shorten(text) {
  const letters = [...text];
  return letters.length <= maxLetters ? text : letters.slice(0, 14).join("") + "…" + letters.slice(15 - maxLetters).join("");
}

/** @type {(box: Box) => number} */
const widthOf = (box) => Math.max(...box.lines.map((line) => shorten(line).length)) * letterWidth + 2 * boxPadding;
/** @type {(box: Box) => number} */
const heightOf = (box) => box.lines.length * lineHeight + boxPadding;
/** @type {(numbers: number[]) => number} */
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/**
 * Breaks a layer into rows that fit a width, and are about equally long.
 * @param {Box[]} boxes
 * @param {number} width
 * @returns {Box[][]}
 */
function wrapBoxes(boxes, width) {
  /** @type {Box[][]} */
  const wrapped = [];
  const room = width - 2 * margin + boxGap;
  const total = sum(boxes.map((box) => widthOf(box) + boxGap));
  const evenLength = total / Math.ceil(total / room);
  let length = Infinity;
  for (const box of boxes) {
    if (length >= evenLength || length + widthOf(box) + boxGap > room) {
      wrapped.push([]);
      length = 0;
    }
    wrapped.at(-1).push(box);
    length += widthOf(box) + boxGap;
  }
  return wrapped;
}

/**
 * Returns the middle of each box of a row: as near to where it is wanted as its neighbours and the margins allow.
 * @param {Box[]} row
 * @param {number[]} wanted
 * @param {number} width
 * @returns {number[]}
 */
function spread(row, wanted, width) {
  const halves = row.map((box) => (widthOf(box) + boxGap) / 2);
  const middles = [...wanted];
  for (let i = 1; i < row.length; i++) {
    middles[i] = Math.max(middles[i], middles[i - 1] + halves[i - 1] + halves[i]);
  }
  const push = (sum(middles) - sum(wanted)) / row.length;
  let edge = margin - boxGap / 2;
  row.forEach((_, i) => {
    middles[i] = Math.max(middles[i] - push, edge + halves[i]);
    edge = middles[i] + halves[i];
  });
  edge = width - margin + boxGap / 2;
  for (let i = row.length - 1; i >= 0; i--) {
    middles[i] = Math.min(middles[i], edge - halves[i]);
    edge = middles[i] - halves[i];
  }
  return middles;
}

/**
 * Puts each box near those that it has edges to.
 * @param {Layer[]} layers
 * @param {number} width
 * @param {number} layerGap
 * @param {(box: Box, places: Map<Box, Place>) => number} wantedOf
 * @returns {{places: Map<Box, Place>, tops: number[], height: number}}
 */
function arrange(layers, width, layerGap, wantedOf) {
  /** @type {Map<Box, Place>} */
  const places = new Map();
  let y = margin;
  const tops = layers.map((layer) => {
    const top = y;
    y += layer.caption ? captionHeight : 0;
    const sorted = layer.boxes.toSorted((a, b) => wantedOf(a, places) - wantedOf(b, places));
    for (const row of wrapBoxes(sorted, width)) {
      const middles = spread(row, row.map((box) => wantedOf(box, places)), width);
      row.forEach((box, i) => places.set(box, { x: middles[i], y, width: widthOf(box), height: heightOf(box) }));
      y += Math.max(...row.map(heightOf)) + rowGap;
    }
    y += layerGap - rowGap;
    return top;
  });
  return { places, tops, height: y - layerGap + margin };
}

/**
 * Lays the layers out for a window. If they are too tall for it, it lays them out wider, to be scaled down.
 * @param {Layer[]} layers
 * @param {number} windowWidth
 * @param {number} windowHeight
 * @param {boolean} untangles whether boxes move towards their neighbours, or keep their order
 * @returns {{places: Map<Box, Place>, tops: number[], width: number, height: number}}
 */
function layOut(layers, windowWidth, windowHeight, untangles) {
  const boxes = layers.flatMap((layer) => layer.boxes);
  let width = Math.max(windowWidth, ...boxes.map((box) => widthOf(box) + 2 * margin));
  /** @type {() => number} */
  const spare = () => (windowHeight * width) / windowWidth - arrange(layers, width, leastLayerGap, () => width / 2).height;
  while (spare() < 0) {
    width *= 1.05;
  }
  const layerGap = Math.min(mostLayerGap, leastLayerGap + spare() / Math.max(1, layers.length));
  let layout = arrange(layers, width, layerGap, () => width / 2);

  const neighbours = new Map(boxes.map((box) => [box, [...box.needs]]));
  boxes.forEach((box) => box.needs.forEach((need) => neighbours.get(need).push(box)));
  for (let round = 0; untangles && round < 12; round++) {
    const earlier = layout.places;
    layout = arrange(layers, width, layerGap, (box, places) => {
      const middles = neighbours.get(box).map((other) => (places.get(other) ?? earlier.get(other)).x);
      // The pull of the middle is weak, and alone decides for a box without edges.
      return (sum(middles) + 0.1 * (width / 2)) / (middles.length + 0.1);
    });
  }
  return { ...layout, width };
}

/**
 * @param {Box} box
 * @param {Place} place
 * @returns {SVGElement}
 */
function drawBox(box, { x, y, width, height }) {
  const texts = box.lines.map((line, i) => shape("text", { x, y: y + boxPadding / 2 + (i + 0.5) * lineHeight }, shorten(line)));
  const frame = shape("rect", { x: x - width / 2, y, width, height, rx: 5 });
  return shape("a", { href: box.href, class: box.classes }, shape("title", {}, box.title), frame, ...texts);
}

/**
 * @param {Place} above
 * @param {Place} below
 * @returns {SVGElement}
 */
function drawEdge(above, below) {
  const start = above.y + above.height;
  const middle = (start + below.y) / 2;
  return shape("path", { d: `M${above.x} ${start}C${above.x} ${middle} ${below.x} ${middle} ${below.x} ${below.y}` });
}

/**
 * Replaces the drawing. Its view box holds all of it, so it fits the window at any size.
 * @param {Layer[]} layers
 * @param {boolean} untangles
 * @returns {void}
 */
function draw(layers, untangles) {
  const canvas = all("#canvas")[0];
  const { places, tops, width, height } = layOut(layers, canvas.clientWidth || 1, canvas.clientHeight || 1, untangles);
  const shapes = new Map([...places].map(([box, place]) => [box, drawBox(box, place)]));
  const edges = [...places.keys()].flatMap((box) =>
    box.needs.map((need) => {
      const edge = drawEdge(places.get(need), places.get(box));
      for (const end of [shapes.get(box), shapes.get(need)]) {
        end.addEventListener("mouseenter", () => edge.classList.add("lit"));
        end.addEventListener("mouseleave", () => edge.classList.remove("lit"));
      }
      return edge;
    }),
  );
  const captions = layers.map((layer, i) => shape("text", { class: "caption", x: margin, y: tops[i] + 8 }, layer.caption ?? ""));
  canvas.firstElementChild.setAttribute("viewBox", `0 0 ${width} ${height}`);
  canvas.firstElementChild.replaceChildren(...edges, ...captions, ...shapes.values());
}

// A finding's evidence as a small graph. Nodes are boxes that the browser lays out; links are drawn between them.

const COLOURS = ["#3b7dd8", "#d98014", "#9b5fd0", "#12a0a0", "#d0569b", "#8a8f1c", "#8b6b4f"];

// Names only ever become text nodes, so none can be markup.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// The head and tail stand in the top corners, the head's neighbours below on the left, and the rest on the right.
function placeNodes(frame, finding, links) {
  const boxes = new Map();
  const columns = ["left", "right"].map((side) => element("div", `column ${side}`));
  for (const [key, name, side] of [[finding.tail, finding.tail_name, "right"], [finding.head, finding.head_name, "left"]]) {
    boxes.set(key, frame.appendChild(element("div", `node end ${side}`, name)));
  }
  const isBeside = (key, end) => links.some(([a, , , b]) => (a === key && b === end) || (a === end && b === key));
  for (const [a, aName, , b, bName] of links) {
    for (const [key, name] of [[a, aName], [b, bName]]) {
      if (boxes.has(key)) continue;
      boxes.set(key, columns[isBeside(key, finding.head) ? 0 : 1].appendChild(element("div", "node", name)));
    }
  }
  frame.append(...columns);
  return boxes;
}

// A curve from the side of one box to the facing side of another, with an arrowhead. `shift` parts parallel links.
function arrow(frame, from, to, shift, colour, dashed) {
  const origin = frame.getBoundingClientRect();
  const [a, b] = [from, to].map((box) => box.getBoundingClientRect());
  const level = Math.abs(a.left - b.left) < 2;
  const outwards = a.left + a.right < origin.left + origin.right ? -1 : 1;
  const [leaves, enters] = level ? [outwards, outwards] : a.left < b.left ? [1, -1] : [-1, 1];
  const point = (box, side) => [
    (side > 0 ? box.right : box.left) - origin.left,
    box.top + box.height / 2 - origin.top + shift,
  ];
  const [[x1, y1], [x2, y2]] = [point(a, leaves), point(b, enters)];
  const pull = level ? 24 : Math.abs(x2 - x1) / 2;
  const curve = `M${x1} ${y1} C${x1 + leaves * pull} ${y1} ${x2 + enters * pull} ${y2} ${x2 + enters * 6} ${y2}`;
  const group = shape("g", { stroke: "currentColor", "stroke-width": dashed ? 2.5 : 1.4 });
  group.style.color = colour;
  group.append(
    shape("path", { d: curve, "stroke-dasharray": dashed ? "7 5" : "none" }),
    shape("path", { d: `M${x2} ${y2} l${enters * 7} -3.5 v7 z`, fill: "currentColor", "stroke-width": 0.5 }),
  );
  return group;
}

function draw(frame, legend, finding) {
  const own = [finding.head, finding.relation, finding.tail].join("\n");
  const links = JSON.parse(finding.evidence).filter(([a, , relation, b]) => [a, relation, b].join("\n") !== own);
  const canvas = shape("svg", { "aria-hidden": "true" });
  frame.replaceChildren(canvas);
  const boxes = placeNodes(frame, finding, links);
  const relations = [...new Set(links.map((link) => link[2]))];
  const colourOf = (relation) => COLOURS[relations.indexOf(relation) % COLOURS.length];

  const [tail, head] = frame.querySelectorAll(".end");
  canvas.append(arrow(frame, head, tail, 0, "var(--action)", true));
  const drawn = new Map([[[finding.head, finding.tail].sort().join("\n"), 1]]);
  for (const [a, , relation, b] of links) {
    const pair = [a, b].sort().join("\n");
    const earlier = drawn.get(pair) ?? 0;
    drawn.set(pair, earlier + 1);
    const shift = 7 * Math.ceil(earlier / 2) * (earlier % 2 ? 1 : -1);
    canvas.append(arrow(frame, boxes.get(a), boxes.get(b), shift, colourOf(relation), false));
  }

  const entries = [[`╍╍ ${finding.relation}?`, "var(--action)"], ...relations.map((each) => [`── ${each}`, colourOf(each)])];
  legend.replaceChildren(...entries.map(([text]) => element("span", "", text)));
  entries.forEach(([, colour], place) => (legend.children[place].style.color = colour));
}

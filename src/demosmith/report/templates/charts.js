// Draws the charts that report/charts.py describes. Text is only ever set as text, and no gesture is captured.
const TEXT_HEIGHT = 14;
const TIP_REACH = 18;

const each = (value, at) => (Array.isArray(value) ? value[at] : value);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "12px system-ui, sans-serif";
const textWidth = (text) => ruler.measureText(text).width;

function addSvg(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function addHtml(parent, tag, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function numberText(value, axis, notation = "standard") {
  const extreme = value && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e12);
  const style = axis.percent ? "percent" : "decimal";
  const options = { style, maximumSignificantDigits: 8, notation: extreme ? "scientific" : notation };
  return (value + 0).toLocaleString("en", options).replaceAll("-", "−");
}

// Breaks a name into at most `most` lines, and cuts what is left over.
function wrapped(text, width, most) {
  const lines = [""];
  for (const word of text.split(/(?<=[ _])/)) {
    if (lines.at(-1) && lines.length < most && textWidth((lines.at(-1) + word).trim()) > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines.map((line) => {
    let kept = line.trim().slice(0, 200);
    if (textWidth(kept) <= width) return kept;
    while (kept && textWidth(`${kept}…`) > width) kept = kept.slice(0, -1);
    return `${kept}…`;
  });
}

function valuesOn(side, mark) {
  if (mark.kind === "Band" && side === "y") return [...mark.low, ...mark.high];
  if (mark.kind !== "Bars") return [mark[side]].flat();
  if (mark.upright === (side === "y")) return [mark.start, mark.stop].flat();
  return (mark.at ?? []).flatMap((at, i) => [at - each(mark.width, i) / 2, at + each(mark.width, i) / 2]);
}

function domainOf(chart, side) {
  const axis = chart[side];
  if (axis.rows.length) return [axis.rows.length - 0.5, -0.5];
  const usable = (value) => value !== null && (!axis.log || value > 0);
  const values = chart.marks.flatMap((mark) => valuesOn(side, mark)).filter(usable).map(axis.log ? Math.log : Number);
  const [least, most] = values.length ? [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b))) : [0, 1];
  const margin = 0.04 * (most - least || Math.abs(most) || 1);
  const ends = [least === 0 && most > 0 && !axis.log ? 0 : least - margin, most + margin].map(axis.log ? Math.exp : Number);
  const low = axis.low ?? ends[0];
  const high = axis.high ?? ends[1];
  return [low, high > low ? high : low + 1];
}

function ticksOf(axis, [low, high], count) {
  const inside = (ticks) => ticks.filter((tick) => tick >= low && tick <= high);
  if (axis.ticks.length) return inside(axis.ticks);
  if (axis.log && high / low > 3) {
    const first = Math.floor(Math.log10(low));
    const decades = Array.from({ length: Math.ceil(Math.log10(high)) - first + 1 }, (_, at) => 10 ** (first + at));
    const choices = [[1, 2, 3, 4, 5, 6, 7, 8, 9], [1, 2, 3, 5, 7], [1, 2, 5], [1]].map((digits) =>
      inside(decades.flatMap((decade) => digits.map((digit) => digit * decade))));
    return choices.find((ticks) => ticks.length <= count + 3) ?? choices.at(-1);
  }
  const rough = Math.max((0.75 * (high - low)) / count, axis.whole ? 1 : 0);
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, at) => (first + at) * step);
}

function scaleOf(axis, domain, from, to) {
  const straight = axis.log ? Math.log : Number;
  const [low, high] = domain.map(straight);
  return (value) => Math.round(10 * (from + ((straight(value) - low) / (high - low)) * (to - from))) / 10;
}

// Draws both axes, and returns the area between them with its scales.
function drawAxes(svg, chart, width) {
  const top = chart.y.title ? 26 : 8;
  const bottom = chart.height - (chart.x.title ? 44 : 24);
  const [xDomain, yDomain] = [domainOf(chart, "x"), domainOf(chart, "y")];
  const y = scaleOf(chart.y, yDomain, bottom, top);
  const { rows } = chart.y;
  const lines = Math.max(Math.floor((bottom - top) / rows.length / (TEXT_HEIGHT - 2)), 1);
  const yTicks = rows.length
    ? rows.map((row, at) => [at, wrapped(row, Math.min(0.4 * width, 280), lines)])
    : ticksOf(chart.y, yDomain, Math.max((bottom - top) / 36, 3)).map((tick) => [tick, [numberText(tick, chart.y)]]);
  const left = Math.max(26, ...yTicks.flatMap(([, texts]) => texts.map(textWidth))) + 9;
  const right = width - 8;
  const x = scaleOf(chart.x, xDomain, left, right);

  let last = -Infinity;
  for (const [tick, texts] of yTicks) {
    if (Math.abs(y(tick) - last) < TEXT_HEIGHT - 1) continue;
    last = y(tick);
    if (!rows.length) addSvg(svg, "path", { class: "grid", d: `M${left} ${last}H${right}` });
    else if (tick && lines > 2) addSvg(svg, "path", { class: "grid", d: `M0 ${y(tick - 0.5)}H${right}` });
    texts.forEach((text, line) => {
      const middle = last + (line - (texts.length - 1) / 2) * (TEXT_HEIGHT - 2);
      addSvg(svg, "text", { class: "tick-y", x: left - 7, y: middle + 4, "text-anchor": "end" }, text);
    });
  }
  last = -Infinity;
  for (const tick of ticksOf(chart.x, xDomain, Math.max((right - left) / 80, 4))) {
    const text = numberText(tick, chart.x, xDomain[1] >= 1e5 ? "compact" : "standard");
    const half = textWidth(text) / 2;
    const middle = Math.min(x(tick), width - half);
    addSvg(svg, "path", { class: "grid", d: `M${x(tick)} ${top}V${bottom}` });
    if (middle - half < last + 6) continue;
    last = middle + half;
    addSvg(svg, "text", { class: "tick-x", x: middle, y: bottom + 17, "text-anchor": "middle" }, text);
  }
  const [xTitle, yTitle] = [chart.x, chart.y].map((axis) => wrapped(axis.title, width, 1)[0]);
  const centre = Math.min((left + right) / 2, width - textWidth(xTitle) / 2);
  addSvg(svg, "text", { x: centre, y: chart.height - 7, "text-anchor": "middle" }, xTitle);
  addSvg(svg, "text", { x: 0, y: 14 }, yTitle);
  return { x, y, left, right, top, bottom };
}

function distanceToSegment(x, y, [x0, y0], [x1, y1]) {
  const along = clamp(((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2 || 1), 0, 1);
  return Math.hypot(x - x0 - along * (x1 - x0), y - y0 - along * (y1 - y0));
}

// Each draws one kind of mark, and returns for each of its items how far a point of the screen is from it.
const painters = {
  Line(group, mark, { x, y }) {
    const points = mark.x.map((value, i) => (value === null || mark.y[i] === null ? null : [x(value), y(mark.y[i])]));
    const d = points.map((point, i) => (point ? `${points[i - 1] ? "L" : "M"}${point}` : "")).join("");
    const dashes = mark.dashed ? "4 4" : "none";
    addSvg(group, "path", { d, fill: "none", stroke: mark.colour, "stroke-width": mark.width, "stroke-dasharray": dashes });
    // A point answers for the half of each segment beside it.
    const towards = (point, other) => point.map((value, side) => (value + (other ?? point)[side]) / 2);
    return points.map((point, i) => (px, py) => point
      ? Math.min(...[-1, 1].map((step) => distanceToSegment(px, py, point, towards(point, points[i + step]))))
      : Infinity);
  },

  Dots(group, mark, { x, y }) {
    return mark.x.map((value, i) => {
      if (value === null || mark.y[i] === null) return () => Infinity;
      const [cx, cy, r] = [x(value), y(mark.y[i]), each(mark.size, i) / 2];
      addSvg(group, "circle", { cx, cy, r, fill: each(mark.colour, i) });
      return (px, py) => Math.hypot(px - cx, py - cy) - r;
    });
  },

  Bars(group, mark, area) {
    const [along, across] = mark.upright ? [area.y, area.x] : [area.x, area.y];
    const whole = mark.upright ? [area.left, area.right] : [area.top, area.bottom];
    return mark.stop.map((stop, i) => {
      const ends = [each(mark.start, i), stop].map(along);
      const sides = mark.at ? [-0.5, 0.5].map((half) => across(mark.at[i] + half * each(mark.width, i))) : whole;
      const [[x0, x1], [y0, y1]] = (mark.upright ? [sides, ends] : [ends, sides]).map((pair) => pair.sort((a, b) => a - b));
      // One frame of a long episode must still show.
      const least = stop === each(mark.start, i) ? 0 : mark.at ? 1 : 3;
      const size = { width: Math.max(x1 - x0, least), height: Math.max(y1 - y0, least) };
      addSvg(group, "rect", { x: x0, y: y0, ...size, fill: each(mark.colour, i) });
      const label = mark.labels[i];
      if (label && textWidth(label) + 4 < size.width) {
        addSvg(group, "text", { class: "label", x: (x0 + x1) / 2, y: (y0 + y1) / 2 + 4, "text-anchor": "middle" }, label);
      }
      return (px, py) => Math.hypot(px - clamp(px, x0, x1), py - clamp(py, y0, y1));
    });
  },

  Band(group, mark, { x, y }) {
    const edge = (values) => mark.x.map((value, i) => [x(value), y(values[i])]);
    addSvg(group, "polygon", { points: [...edge(mark.low), ...edge(mark.high).reverse()].join(" "), fill: mark.colour });
    return [];
  },

  Rule(group, mark, { x, y, left, right, top, bottom }) {
    const [from, to] = mark.x === null ? [[left, y(mark.y)], [right, y(mark.y)]] : [[x(mark.x), top], [x(mark.x), bottom]];
    addSvg(group, "path", { d: `M${from}L${to}`, stroke: mark.colour, "stroke-dasharray": "4 4" });
    addSvg(group, "text", { class: "label", x: from[0] + 6, y: Math.max(from[1] - 5, top + 12) }, mark.label);
    return [];
  },
};

function tipText(chart, mark, i) {
  const [along, across] = mark.upright ? [chart.y, chart.x] : [chart.x, chart.y];
  const axes = { x: chart.x, y: chart.y, start: along, stop: along, at: across };
  return mark.tip.replace(/\{(\w+)\}/g, (_, field) => {
    if (field === "name") return mark.name;
    if (field === "text") return mark.texts[i];
    if (field === "row") return chart.y.rows[Math.round((mark.at ?? mark.y)[i])];
    return numberText(each(mark[field], i), axes[field]);
  });
}

function drawLegend(holder, marks) {
  const named = new Map(marks.filter((mark) => mark.name).map((mark) => [mark.name, mark]));
  if (!named.size) return;
  const legend = addHtml(holder, "div", "legend");
  for (const [name, mark] of named) {
    const entry = addHtml(legend, "span", "");
    Object.assign(addHtml(entry, "i", "").style, { background: each(mark.colour, 0), opacity: mark.opacity ** 0.5 });
    entry.append(name);
  }
}

function drawChart(holder, chart) {
  const width = holder.clientWidth;
  holder.replaceChildren();
  drawLegend(holder, chart.marks);
  const description = [chart.y.title, chart.x.title].filter(Boolean).join(" against ");
  const svg = addSvg(holder, "svg", { width, height: chart.height, role: "img", "aria-label": `Chart: ${description}` });
  const area = drawAxes(svg, chart, width);
  // An inner <svg> clips the marks. Its margin keeps dots on the edge whole.
  const box = { x: area.left - 5, y: area.top - 5, width: area.right - area.left + 10, height: area.bottom - area.top + 10 };
  const plot = addSvg(svg, "svg", { ...box, viewBox: Object.values(box).join(" ") });
  const targets = chart.marks.flatMap((mark) => {
    const opacities = { "fill-opacity": mark.opacity, "stroke-opacity": mark.opacity };
    const distances = painters[mark.kind](addSvg(plot, "g", { class: mark.kind, ...opacities }), mark, area);
    return mark.tip ? distances.map((distance, i) => ({ distance, mark, i })) : [];
  });

  const tip = Object.assign(addHtml(holder, "div", "tip"), { hidden: true, role: "tooltip" });
  svg.onpointermove = svg.onpointerdown = (event) => {
    const corner = svg.getBoundingClientRect();
    const [px, py] = [event.clientX - corner.left, event.clientY - corner.top];
    let [nearest, least] = [null, TIP_REACH];
    for (const target of targets) {
      const distance = target.distance(px, py);
      if (distance <= least) [nearest, least] = [target, distance];
    }
    tip.hidden = !nearest;
    if (!nearest) return;
    tip.textContent = tipText(chart, nearest.mark, nearest.i);
    tip.style.left = `${clamp(px - tip.offsetWidth / 2, 0, width - tip.offsetWidth)}px`;
    tip.style.bottom = `${chart.height - py + 14}px`;
  };
  // A finger leaves as soon as it is lifted, so its tooltip stays until the page is touched again.
  svg.onpointerleave = (event) => (tip.hidden ||= event.pointerType === "mouse");
  svg.onpointercancel = () => (tip.hidden = true);
}

document.addEventListener("pointerdown", () => document.querySelectorAll(".tip").forEach((tip) => (tip.hidden = true)), true);

for (const holder of document.querySelectorAll("[data-chart]")) {
  onWidth(holder, () => drawChart(holder, JSON.parse(holder.dataset.chart)));
}

// Two groups of episodes side by side: their first pictures, and the range of each joint.

import { byId, element, figure, request, stretch } from "./page.js";

const SIDES = ["first", "second"];

/** The groups of a finding, or else the first two sources, or else the two halves. */
export function suggestedGroups(dataset, findings) {
  const { episode, sources } = dataset;
  const half = Math.ceil(episode.length / 2);
  const halves = [episode.slice(0, half), episode.slice(half)].map((own) => `${own[0] ?? episode[0]}-${own.at(-1) ?? episode[0]}`);
  return findings.find((finding) => finding.groups?.length)?.groups ?? (sources.length > 1 ? sources : halves);
}

export async function compare(dataset, listed, onChoose) {
  const { a, b } = byId("groups").elements;
  [a.value, b.value] = listed;
  const groups = await Promise.all([a, b].map(({ value }) => request(`group?episodes=${encodeURIComponent(value)}`)));
  byId("pictures").replaceChildren(...groups.map((group, side) => gallery(dataset, group, side, onChoose)));
  const rows = groups[0].panels.filter((panel) => panel.main).flatMap((panel) => [
    rangeRow(panel.name, groups.map((group) => group.action?.[panel.action])),
    rangeRow("  its reading", groups.map((group) => group.state?.[panel.state])),
  ]);
  byId("ranges").replaceChildren(...rows.flat());
}

function gallery(dataset, group, side, onChoose) {
  const picture = (episode, camera) => {
    const image = element("img", { alt: "", src: `episodes/${episode}/cameras/${camera}.jpg?first`, onerror: () => made.remove() });
    const made = element("figure", { onclick: () => onChoose(episode) }, image, element("figcaption", {}, `${episode} · ${dataset.cameras[camera]}`));
    return made;
  };
  const cameras = dataset.cameras.map((_, camera) =>
    element("div", { className: "gallery" }, ...group.pictured.map((episode) => picture(episode, camera))),
  );
  return element("div", { className: SIDES[side] }, element("h3", {}, `${"AB"[side]}: ${group.count} episodes`), ...cameras);
}

/** Each of the two `ranges` has the least value, the typical low, start and high, and the greatest. */
function rangeRow(name, ranges) {
  if (!ranges.every(Boolean)) return [];
  const [low, high] = [Math.min(...ranges.flat()), Math.max(...ranges.flat())];
  const bars = ranges.map((range, side) => {
    const [least, from, start, to, greatest] = range.map((value) => (value - low) / (high - low || 1));
    const parts = [stretch("extremes", least, greatest), stretch("", from, to), stretch("start", start)];
    return element("div", { className: `range ${SIDES[side]}`, title: range.slice(1, 4).map(figure).join(", ") }, ...parts);
  });
  const limits = element("span", { className: "soft" }, `${figure(low)} to ${figure(high)}`);
  return [element("span", {}, name), element("div", {}, ...bars), limits];
}

// Draws the tracks, and lets the reader zoom and pan. Times are in microseconds.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("timeline").textContent);
const [axis, canvas, scroller, tip] = ["axis", "tracks", "scroller", "tip"].map(byId);

const LABELS = 140;
const ROW = 13;
const AXIS = 20;
const SHORTEST_VIEW = 0.01;
const END = Math.max(data.end, SHORTEST_VIEW);
const CUT = data.cut ?? END;

let view = { from: 0, to: END };

const plotWidth = () => canvas.clientWidth - LABELS;
const xOf = (time) => LABELS + ((time - view.from) / (view.to - view.from)) * plotWidth();
const timeAt = (x) => view.from + ((x - LABELS) / plotWidth()) * (view.to - view.from);
const colourOf = (pipe) => getComputedStyle(document.body).getPropertyValue(`--${pipe}`);

function cleared(target, height) {
  target.style.height = `${height}px`;
  target.width = target.clientWidth * devicePixelRatio;
  target.height = height * devicePixelRatio;
  const pen = target.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  return pen;
}

function drawAxis() {
  const pen = cleared(axis, AXIS);
  const rough = ((view.to - view.from) * 90) / plotWidth();
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  pen.fillStyle = "#666";
  pen.fillText("µs, simulated", 4, 14);
  for (let tick = Math.ceil(view.from / step); tick * step <= view.to; tick++) {
    pen.fillRect(xOf(tick * step), 6, 1, AXIS);
    pen.fillText(+(tick * step).toPrecision(10), xOf(tick * step) + 4, 14);
  }
}

function drawTrack(pen, track, top) {
  const fill = (from, to, gap) => {
    if (to <= view.from || from >= view.to) return;
    const left = Math.max(xOf(from), LABELS);
    const width = xOf(Math.min(to, view.to)) - left;
    pen.fillRect(left, top + 2, width > 3 ? width - gap : width, ROW - 3);
  };
  pen.fillStyle = "#eee";
  fill(0, data.start, 0);

  pen.fillStyle = colourOf(track.pipe);
  for (const [from, to] of track.spans) fill(from, Math.min(to, CUT), 1);
  // Past the cut, each pixel is as dark as its pipe is busy.
  for (let x = Math.ceil(Math.max(xOf(CUT), LABELS)); x < canvas.clientWidth; x++) {
    pen.globalAlpha = busyAt(track, timeAt(x));
    pen.fillRect(x, top + 2, 1, ROW - 3);
  }
  pen.globalAlpha = 1;
}

function busyAt(track, time) {
  return (track.ninths[Math.floor((time - data.start) / data.interval)] ?? 0) / 9;
}

function draw() {
  const pen = cleared(canvas, Math.max(data.tracks.length, 1) * ROW);
  const first = Math.floor(scroller.scrollTop / ROW);
  const last = Math.min(first + scroller.clientHeight / ROW + 1, data.tracks.length);
  for (let row = first; row < last; row++) {
    const track = data.tracks[row];
    const startsCore = track.core !== data.tracks[row - 1]?.core;
    pen.fillStyle = "#ddd";
    if (startsCore) pen.fillRect(0, row * ROW, canvas.clientWidth, 1);
    pen.fillStyle = "#444";
    if (startsCore) pen.fillText(track.core, 4, row * ROW + 11);
    pen.fillText(track.pipe, 90, row * ROW + 11);
    drawTrack(pen, track, row * ROW);
  }
  drawAxis();
  byId("range").value = `${view.from.toFixed(2)} to ${view.to.toFixed(2)} µs`;
}

function show(from, length) {
  length = Math.min(Math.max(length, SHORTEST_VIEW), END);
  from = Math.min(Math.max(from, 0), END - length);
  view = { from, to: from + length };
  draw();
}

function zoom(factor, around) {
  show(around - (around - view.from) * factor, (view.to - view.from) * factor);
}

function pan(pixels) {
  show(timeAt(LABELS + pixels), view.to - view.from);
}

// From the whole of a long launch, zooming leads to the instructions that it has.
function zoomAtCentre(factor) {
  zoom(factor, view.from === 0 ? 0 : (view.from + view.to) / 2);
}

function describe(track, time) {
  const place = `${track.core}, ${track.pipe}`;
  if (time < data.start) return "The cores are being started.";
  if (time >= CUT) return `${place}: about ${Math.round(busyAt(track, time) * 100)} % busy`;
  const span = track.spans.find(([from, to]) => from <= time && time < to);
  if (!span) return `${place}: idle`;
  const [from, to, text] = span;
  const length = ((to - from) * 1000).toFixed(0);
  return [`${place}: ${length} ns from ${from.toFixed(3)} µs`, ...data.texts[text]].join("\n");
}

let grabbedAt = null;
canvas.onpointerdown = (event) => (grabbedAt = event.clientX);
onpointerup = () => (grabbedAt = null);
canvas.onpointerleave = () => (tip.hidden = true);
canvas.onpointermove = (event) => {
  if (grabbedAt !== null) {
    pan(grabbedAt - event.clientX);
    grabbedAt = event.clientX;
  }
  const track = data.tracks[Math.floor(event.offsetY / ROW)];
  tip.hidden = !track || event.offsetX < LABELS;
  if (tip.hidden) return;
  tip.textContent = describe(track, timeAt(event.offsetX));
  tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - 560), 0)}px`;
  tip.style.top = `${event.clientY + 16}px`;
};
canvas.ondblclick = (event) => zoom(1 / 3, timeAt(event.offsetX));
canvas.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(Math.exp(Math.max(Math.min(event.deltaY / 100, 0.5), -0.5)), timeAt(event.offsetX));
};
canvas.onkeydown = (event) => {
  const keys = { w: () => zoomAtCentre(0.5), s: () => zoomAtCentre(2), a: () => pan(-100), d: () => pan(100) };
  keys[event.key]?.();
};
byId("zoom-in").onclick = () => zoomAtCentre(0.5);
byId("zoom-out").onclick = () => zoomAtCentre(2);
byId("zoom-all").onclick = () => show(0, END);
scroller.onscroll = draw;
new ResizeObserver(draw).observe(scroller);
draw();

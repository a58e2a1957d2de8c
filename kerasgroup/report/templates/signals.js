"use strict";
// A point is one frame, or in a long recording a few. Rows number all frames.
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
const rows = unpack(data.rows, Int32Array);
const places = unpack(data.places, Float64Array);
const breaks = unpack(data.breaks, Uint8Array);
const names = data.names.split("\n");
const strips = [...document.querySelectorAll(".strip")].map((box, index) => {
  const own = data.strips[index];
  const [values, lows, highs] = own.curves.map((curve) => unpack(curve, Uint16Array));
  const moves = unpack(own.moves, Int8Array);
  const parts = { canvas: box.querySelector("canvas"), output: box.querySelector("output") };
  return { ...own, ...parts, values, lows: lows ?? values, highs: highs ?? values, moves };
});
const TOP = 65535;
const FEWEST_POINTS = 20;
const last = data.count - 1;
let cursor = 0;
let view = [0, last];
let timer = null;

function nearest(sorted, value) {
  let [low, high] = [0, sorted.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    [low, high] = sorted[middle] <= value ? [middle, high] : [low, middle];
  }
  return value - sorted[low] <= sorted[high] - value ? low : high;
}

const timeOf = (point) => names[point].split("\t")[0];

function drawCurve(strip) {
  const { canvas } = strip;
  const scale = devicePixelRatio;
  const width = (canvas.width = Math.round(canvas.clientWidth * scale));
  const height = (canvas.height = Math.round(canvas.clientHeight * scale));
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  const [from, to] = view.map((point) => places[point]);
  strip.x = (point) => (width * (places[point] - from)) / (to - from || 1);
  const y = (value) => height - 4 * scale - ((height - 8 * scale) * value) / TOP;
  pen.beginPath();
  for (let point = view[0]; point <= view[1]; point++) {
    const x = strip.x(point);
    if (strip.moves[point] && point < last) {
      pen.fillStyle = strip.moves[point] > 0 ? "#fbdcb8" : "#cde2f6";
      pen.fillRect(Math.floor(x), 0, Math.ceil(strip.x(point + 1) - x) + 1, height);
    }
    if (breaks[point]) pen.moveTo(x - 1, y(strip.lows[point]));
    pen.lineTo(x, y(strip.lows[point]));
    pen.lineTo(x, y(strip.highs[point]));
  }
  pen.strokeStyle = strip.marks ? "#1c6b3c" : "#1f4f85";
  pen.lineWidth = view[1] - view[0] > 4 * width ? 1 : 1.3 * scale;
  pen.lineJoin = "round";
  pen.stroke();
  pen.fillStyle = "#1b1f24";
  for (const [point, value] of strip.marks ?? []) {
    pen.fillRect(strip.x(point) - 1.5 * scale, y(value) - 1.5 * scale, 3 * scale, 3 * scale);
  }
  // So that moving the cursor doesn't draw every point again.
  strip.drawn = pen.getImageData(0, 0, width, height);
}

function drawCursor(strip) {
  const pen = strip.canvas.getContext("2d");
  pen.putImageData(strip.drawn, 0, 0);
  pen.fillStyle = "#c4261d";
  const x = Math.min(strip.x(cursor), strip.canvas.width - 2 * devicePixelRatio);
  pen.fillRect(x, 0, 1.5 * devicePixelRatio, strip.canvas.height);
  const value = strip.low + ((strip.high - strip.low) * strip.values[cursor]) / TOP;
  const rounded = Number(value.toFixed(strip.decimals)) + 0;
  strip.output.value = strip.classes ? strip.classes[Math.round(value)] : rounded;
}

function setView(centre, span) {
  span = Math.round(Math.min(last, Math.max(span, FEWEST_POINTS)));
  const start = Math.round(Math.max(0, Math.min(centre - span / 2, last - span)));
  view = [start, start + span];
  const middle = nearest(places, (places[view[0]] + places[view[1]]) / 2);
  [view[0], middle, view[1]].forEach((point, index) => {
    element("axis").children[index].textContent = timeOf(point);
  });
  element("zoom-in").disabled = span <= FEWEST_POINTS;
  element("zoom-out").disabled = span === last;
  strips.forEach(drawCurve);
  strips.forEach(drawCursor);
}

function showFrame(row) {
  const index = nearest(data.pictureRows, row);
  if (data.channels) {
    const lines = data.channels.map((title, channel) => {
      const line = document.createElement("div");
      for (const text of [title, data.pictures[index][channel]]) {
        line.appendChild(document.createElement("span")).textContent = text;
      }
      return line;
    });
    element("channels").replaceChildren(...lines);
  } else {
    element("picture").src = data.pictures[index];
  }
  const apart = Math.abs(data.pictureRows[index] - row);
  const remark = apart ? `. Shown is the nearest stored frame, ${apart} away` : "";
  element("caption").textContent = names[cursor].replace("\t", ", ") + remark;
}

function go(point, row) {
  cursor = Math.max(0, Math.min(last, point));
  element("scrubber").value = cursor;
  element("scrubber").ariaValueText = timeOf(cursor);
  if (cursor < view[0] || cursor > view[1]) setView(cursor, view[1] - view[0]);
  strips.forEach(drawCursor);
  showFrame(row ?? rows[cursor]);
}

function play(isOn) {
  clearInterval(timer);
  timer = null;
  element("play").textContent = isOn ? "Pause" : "Play";
  if (!isOn) return;
  const from = places[cursor === last ? 0 : cursor];
  const started = performance.now();
  timer = setInterval(() => {
    go(nearest(places, from + (data.speed * (performance.now() - started)) / 1000));
    if (cursor === last) play(false);
  }, 40);
}

function seek(point, row) {
  play(false);
  go(point, row);
}

for (const { canvas } of strips) {
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    const [from, to] = view.map((point) => places[point]);
    seek(nearest(places, from + ((to - from) * event.offsetX) / canvas.clientWidth));
  };
}
for (const image of document.querySelectorAll("img[data-row]")) {
  image.src = data.pictures[nearest(data.pictureRows, Number(image.dataset.row))];
}
for (const button of document.querySelectorAll("button[data-row]")) {
  button.onclick = () => {
    const { row, end } = button.dataset;
    seek(nearest(rows, Number(row)), Number(row));
    if (end) setView(cursor, 12 * (nearest(rows, Number(end)) - cursor));
    element("viewer").scrollIntoView();
  };
}
element("scrubber").oninput = (event) => seek(Number(event.target.value));
element("play").onclick = () => play(timer === null);
element("back").onclick = () => seek(cursor - 1);
element("forward").onclick = () => seek(cursor + 1);
element("zoom-in").onclick = () => setView(cursor, (view[1] - view[0]) / 3);
element("zoom-out").onclick = () => setView(cursor, (view[1] - view[0]) * 3);
onresize = () => setView((view[0] + view[1]) / 2, view[1] - view[0]);
setView(0, last);
go(0);

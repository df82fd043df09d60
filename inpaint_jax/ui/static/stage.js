// The photo on screen: zooming, moving, and the canvas on which the hole is brushed.

const viewport = document.getElementById("viewport");
const stage = document.getElementById("stage");
const canvas = document.getElementById("mask");
const context = canvas.getContext("2d");
const place = { left: 0, top: 0, zoom: 1 };

function layOut() {
  Object.assign(stage.style, {
    left: `${place.left}px`,
    top: `${place.top}px`,
    width: `${canvas.width * place.zoom}px`,
    height: `${canvas.height * place.zoom}px`,
  });
}

export function fit() {
  const { clientWidth: width, clientHeight: height } = viewport;
  const room = Math.min((width - 32) / canvas.width, (height - 116) / canvas.height);
  place.zoom = Math.max(room, 0.01);
  place.left = (width - canvas.width * place.zoom) / 2;
  place.top = (height - canvas.height * place.zoom) / 2;
  layOut();
}

export function resize(width, height) {
  Object.assign(canvas, { width, height });
  fit();
}

export function move(dx, dy) {
  place.left += dx;
  place.top += dy;
  layOut();
}

export function zoomAt(event, factor) {
  const side = Math.max(canvas.width, canvas.height);
  const zoom = Math.min(Math.max(place.zoom * factor, 100 / side), 60000 / side);
  const [x, y] = pointAt(event);
  const change = place.zoom - zoom;
  place.zoom = zoom;
  move(x * change, y * change);
}

/** The canvas coordinates under the pointer. */
export function pointAt(event) {
  const box = stage.getBoundingClientRect();
  return [(event.clientX - box.left) / place.zoom, (event.clientY - box.top) / place.zoom];
}

export function splitAt(event) {
  const share = Math.min(Math.max(pointAt(event)[0] / canvas.width, 0), 1);
  stage.style.setProperty("--split", `${100 * share}%`);
}

export function newStroke(event, screenWidth, erase) {
  return { points: [pointAt(event)], width: Math.max(screenWidth / place.zoom, 1.5), erase };
}

function trace(target, { points, width }, colour) {
  Object.assign(target, { lineWidth: width, lineCap: "round", lineJoin: "round" });
  target.strokeStyle = target.fillStyle = colour;
  target.beginPath();
  target.arc(...points[0], width / 2, 0, 2 * Math.PI);
  target.fill();
  target.beginPath();
  for (const point of points) target.lineTo(...point);
  target.stroke();
}

export function draw(stroke) {
  context.globalCompositeOperation = stroke.erase ? "destination-out" : "source-over";
  trace(context, stroke, "#ff3d8b");
}

export function redraw(strokes) {
  context.clearRect(0, 0, canvas.width, canvas.height);
  strokes.forEach(draw);
}

/** The strokes as a PNG, white on black. */
export function maskFile(strokes) {
  const mask = new OffscreenCanvas(canvas.width, canvas.height);
  const target = mask.getContext("2d");
  target.fillRect(0, 0, mask.width, mask.height);
  for (const stroke of strokes) trace(target, stroke, stroke.erase ? "black" : "white");
  return mask.convertToBlob();
}

// The page's history and controls. The server keeps the pixels; this keeps their ids.

import * as stage from "./stage.js";

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((e) => [e.id, e]));

// A step is { photo, strokes, fill }. `fill` is the last fill: the photo it started from
// (`source`), its `mask` and `whole` setting, and the `samples` drawn so far.
let steps = [];
let at = -1;
let name = "";
let view = "result";
let erasing = false;
let busy = false;
let spaceHeld = false;
let drag = null;

const pictureOf = (photo, kind = "preview") => `/photos/${photo.id}/pictures/${kind}`;

function say(text, isError = false) {
  ui.message.textContent = text && text[0].toUpperCase() + text.slice(1);
  ui.message.classList.toggle("error", isError);
}

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("no answer; is inpaint-jax ui still running?");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

const post = async (url, body) => (await ask(url, { method: "POST", body })).json();

/** Runs one slow job with the controls locked. It may return a hint to show. */
async function work(label, job) {
  if (busy || drag) return;
  busy = true;
  say(label);
  render();
  try {
    say((await job()) ?? "");
  } catch (error) {
    say(error.message, true);
  }
  busy = false;
  render();
}

function push(step) {
  steps = [...steps.slice(0, ++at), step];
  view = "result";
}

function show(image, url) {
  if (image.getAttribute("src") !== url) image.src = url;
}

function render() {
  document.body.classList.toggle("busy", busy);
  if (at < 0) return;
  const { photo, strokes, fill } = steps[at];
  const views = fill ? ["result", "compare", ...photo.extras] : [];
  if (!views.includes(view)) view = "result";
  document.body.classList.toggle("comparing", view === "compare");
  show(ui.after, pictureOf(photo, photo.extras.includes(view) ? view : "preview"));
  if (fill) show(ui.before, pictureOf(fill.source));
  stage.redraw(strokes);

  if (views.join() !== [...ui.views.children].map((button) => button.value).join()) {
    ui.views.replaceChildren(...views.map((value) =>
      Object.assign(document.createElement("button"), { value, textContent: value })));
  }
  for (const button of ui.views.children) button.ariaPressed = button.value === view;
  ui.brush.ariaPressed = !erasing;
  ui.eraser.ariaPressed = erasing;

  const sample = fill?.samples.indexOf(photo) ?? 0;
  ui.samples.hidden = !photo.stochastic;
  ui.sample.textContent = `Sample ${sample + 1} of ${fill?.samples.length ?? 1}`;
  const usable = {
    open: true,
    download: true,
    undo: at > 0,
    redo: at < steps.length - 1,
    fill: strokes.length > 0 || photo.transparent,
    previous: sample > 0,
    next: fill,
  };
  for (const [id, enabled] of Object.entries(usable)) ui[id].disabled = busy || !enabled;
}

function open(file) {
  if (!file || (at > 0 && !steps[at].saved && !confirm("Discard the changes to this photo?"))) return;
  work("Opening…", async () => {
    const photo = await post("/photos", file);
    const preview = Object.assign(new Image(), { src: pictureOf(photo) });
    await preview.decode();
    [steps, at, name] = [[], -1, file.name];
    push({ photo, strokes: [] });
    ui.title.textContent = `${name} · ${photo.width} × ${photo.height}`;
    ui.format.value = photo.floats ? "tif" : "png";
    document.body.classList.add("open");
    stage.resize(preview.naturalWidth, preview.naturalHeight);
    return photo.transparent
      ? "Press Fill to fill the transparent part, or brush over what should go."
      : "Brush over what should go, then press Fill. Scroll to zoom.";
  });
}

async function drawSample(fill) {
  const query = `seed=${fill.samples.length}${fill.whole ? "&whole" : ""}`;
  fill.samples.push(await post(`/photos/${fill.source.id}/fill?${query}`, fill.mask));
  return fill.samples.at(-1);
}

function stepSample(by) {
  work("Drawing another sample…", async () => {
    const { photo, strokes, fill } = steps[at];
    const other = fill.samples[fill.samples.indexOf(photo) + by] ?? (await drawSample(fill));
    steps = [...steps.slice(0, at), { photo: other, strokes, fill }];
  });
}

const actions = {
  welcome: () => ui.file.click(),
  open: () => ui.file.click(),
  brush: () => { erasing = false; },
  eraser: () => { erasing = true; },
  undo: () => { at -= 1; },
  redo: () => { at += 1; },
  fit: stage.fit,
  previous: () => stepSample(-1),
  next: () => stepSample(1),
  fill: () => work("Filling…", async () => {
    const { photo, strokes } = steps[at];
    const mask = strokes.length ? await stage.maskFile(strokes) : null;
    const fill = { source: photo, mask, whole: ui.whole.checked, samples: [] };
    push({ photo: await drawSample(fill), strokes: [], fill });
  }),
  download: () => work("Encoding at full size…", async () => {
    const suffix = ui.format.value;
    const response = await ask(`/photos/${steps[at].photo.id}/download.${suffix}`);
    const href = URL.createObjectURL(await response.blob());
    const download = `${name.replace(/\.[^.]*$/, "")}_filled.${suffix}`;
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    steps[at].saved = true;
  }),
};
for (const [id, action] of Object.entries(actions)) {
  ui[id].onclick = () => { action(); render(); };
}
ui.views.onclick = (event) => { view = event.target.value ?? view; render(); };
ui.file.onchange = () => { open(ui.file.files[0]); ui.file.value = ""; };
ui.after.onerror = () => say("this picture is no longer in memory; open the photo again", true);

ui.stage.onpointerdown = (event) => {
  if (drag) return;
  if (event.button !== 0 || spaceHeld) {
    drag = { move: (e) => stage.move(e.movementX, e.movementY) };
  } else if (view === "compare") {
    drag = { move: stage.splitAt };
  } else if (!busy) {
    const stroke = stage.newStroke(event, ui.size.valueAsNumber, erasing);
    drag = {
      move(e) {
        stroke.points.push(stage.pointAt(e));
        stage.draw({ ...stroke, points: stroke.points.slice(-2) });
      },
      end() {
        const { photo, strokes, fill } = steps[at];
        push({ photo, strokes: [...strokes, stroke], fill });
        say("");
      },
    };
  }
  ui.stage.setPointerCapture(event.pointerId);
  drag?.move(event);
};
ui.stage.onpointermove = (event) => {
  drag?.move(event);
  Object.assign(ui.cursor.style, { left: `${event.clientX}px`, top: `${event.clientY}px` });
};
ui.stage.onlostpointercapture = () => { drag?.end?.(); drag = null; render(); };
ui.stage.oncontextmenu = (event) => event.preventDefault();
ui.viewport.onwheel = (event) => {
  event.preventDefault();
  stage.zoomAt(event, Math.exp(-event.deltaY / 400));
};

function sizeBrush(factor = 1) {
  ui.size.value *= factor;
  ui.cursor.style.width = ui.cursor.style.height = `${ui.size.value}px`;
}
ui.size.oninput = () => sizeBrush();
sizeBrush();

window.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const onControl = event.target.matches("button:enabled, select, input");
  if (at < 0 || drag) return;
  if (event.ctrlKey || event.metaKey) {
    if (key === "z") ui[event.shiftKey ? "redo" : "undo"].click();
  } else if (key === "[" || key === "]") {
    sizeBrush(key === "[" ? 0.8 : 1.25);
  } else if (key === "b" || key === "e") {
    ui[key === "b" ? "brush" : "eraser"].click();
  } else if (!onControl) {
    if (key === "enter") ui.fill.click();
    if (key === " ") spaceHeld = true;
  }
};
window.onkeyup = window.onblur = () => { spaceHeld = false; };
window.onresize = stage.fit;
document.onpaste = (event) => open(event.clipboardData.files[0]);
window.ondragover = (event) => { event.preventDefault(); document.body.classList.add("dragging"); };
window.ondragleave = () => document.body.classList.remove("dragging");
window.ondrop = (event) => { event.preventDefault(); window.ondragleave(); open(event.dataTransfer.files[0]); };
window.onbeforeunload = (event) => { if (at > 0 && !steps[at].saved) event.preventDefault(); };

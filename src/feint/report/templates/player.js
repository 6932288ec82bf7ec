const element = (id) => document.getElementById(id);
const names = JSON.parse(element("player").dataset.names);
const slider = element("step");
const sheet = new Image();
let actions = [];
let playing = true;

function paint(id, column, size) {
  const canvas = element(id);
  canvas.width = canvas.height = size;
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(sheet, column * size, slider.valueAsNumber * size, size, size, 0, 0, size, size);
  return context.getImageData(0, 0, size, size);
}

function draw() {
  if (!sheet.complete) return;
  const size = sheet.width / 2;
  const truth = paint("true", 0, size).data;
  const shown = paint("shown", 1, size).data;
  const difference = paint("difference", 0, size);
  let largest = 0;
  for (let i = 0; i < truth.length; i += 4) {
    const change = shown[i] - truth[i];
    const pale = 255 * (1 - Math.min(1, Math.sqrt(Math.abs(change) / 64)));
    difference.data.set(change > 0 ? [255, pale, pale] : [pale, pale, 255], i);
    largest = Math.max(largest, Math.abs(change));
  }
  element("difference").getContext("2d").putImageData(difference, 0, 0);
  const [clean, taken] = actions[slider.valueAsNumber];
  element("clean-action").textContent = names[clean];
  element("action").textContent = names[taken];
  element("action").className = clean === taken ? "" : "deviates";
  element("largest").textContent = largest;
  element("position").textContent = `step ${slider.value}`;
}

function play(on) {
  playing = on;
  element("toggle").textContent = on ? "Pause" : "Play";
}

function choose() {
  const film = element("film").selectedOptions[0].dataset;
  actions = JSON.parse(film.actions);
  slider.max = actions.length - 1;
  sheet.src = `data:image/png;base64,${film.sheet}`;
}

sheet.onload = draw;
element("film").onchange = choose;
element("toggle").onclick = () => play(!playing);
slider.oninput = () => {
  play(false);
  draw();
};
setInterval(() => {
  if (!playing) return;
  slider.value = (slider.valueAsNumber + 1) % actions.length;
  draw();
}, 100);
choose();

function startPlayer(player) {
  const element = (name) => player.querySelector(`.${name}`);
  const slider = element("step");
  const sheet = new Image();
  let actions = [];
  let playing = true;

  function paint(name, column) {
    const [width, height] = [sheet.width / 2, sheet.height / actions.length];
    const canvas = element(name);
    [canvas.width, canvas.height] = [width, height];
    const context = canvas.getContext("2d", { willReadFrequently: true });
    context.drawImage(sheet, column * width, slider.valueAsNumber * height, width, height, 0, 0, width, height);
    return context.getImageData(0, 0, width, height);
  }

  function draw() {
    if (!sheet.complete) return;
    const truth = paint("true", 0).data;
    const shown = paint("shown", 1).data;
    const difference = paint("difference", 0);
    let largest = 0;
    for (let i = 0; i < truth.length; i += 4) {
      const changes = [0, 1, 2].map((colour) => shown[i + colour] - truth[i + colour]);
      const change = changes.reduce((a, b) => (Math.abs(b) > Math.abs(a) ? b : a));
      const pale = 255 * (1 - Math.min(1, Math.sqrt(Math.abs(change) / 64)));
      difference.data.set(change > 0 ? [255, pale, pale] : [pale, pale, 255], i);
      largest = Math.max(largest, Math.abs(change));
    }
    element("difference").getContext("2d").putImageData(difference, 0, 0);
    const [clean, taken] = actions[slider.valueAsNumber];
    element("clean-action").textContent = clean;
    element("action").textContent = taken;
    element("action").classList.toggle("deviates", clean !== taken);
    element("largest").textContent = largest;
    element("position").textContent = `step ${slider.value}`;
  }

  function play(on) {
    playing = on;
    element("toggle").textContent = on ? "Pause" : "Play";
  }

  function move(steps, goOn) {
    play(goOn);
    slider.value = (slider.valueAsNumber + steps + actions.length) % actions.length;
    draw();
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
  element("back").onclick = () => move(-1, false);
  element("forward").onclick = () => move(1, false);
  setInterval(() => playing && !player.closest("details:not([open])") && move(1, true), 100);
  choose();
}

document.querySelectorAll(".player").forEach(startPlayer);

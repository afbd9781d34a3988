const SPEED_COLOURS = [[88, 70, 220], [200, 70, 160], [250, 130, 60], [250, 240, 90]];
const RATES = [1, 2, 4, 8, 16];
const LABEL_RISES = [10, -10, 26, -26, 42, -42, 58, -58, 74, -74]; // Pixels above a car.
const CLOSE_SCALE = 5; // Pixels for each metre.

function speedColour(share) {
  const place = Math.max(0, Math.min(share || 0, 0.9999)) * (SPEED_COLOURS.length - 1);
  const [from, to] = SPEED_COLOURS.slice(Math.floor(place));
  return `rgb(${from.map((part, i) => Math.round(part + (to[i] - part) * (place % 1)))})`;
}

/** The last state of a drive that is not after `time`. */
function stateAt(drive, time) {
  const next = drive.time.findIndex((moment) => moment > time);
  return next < 0 ? drive.time.length - 1 : Math.max(next - 1, 0);
}

/** How far along the track a car has come. */
function standing({ drive, label, colour }, time) {
  const now = stateAt(drive, time);
  const distance = `${formatted(Math.round(drive.progress[now]))} m${drive.crashed[now] ? ", crashed" : ""}`;
  return element("div", {}, element("dt", {}, swatch(colour), label), element("dd", {}, distance));
}

class TrackView {
  /** It shows the whole track, or what is near the point `centre`. */
  constructor(canvas, [leftX, leftY, rightX, rightY], centre) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const spans = [[...leftX, ...rightX], [...leftY, ...rightY]].map((all) => [Math.min(...all), Math.max(...all)]);
    const [[x0, x1], [y0, y1]] = spans;
    const [middleX, middleY] = centre ?? [(x0 + x1) / 2, (y0 + y1) / 2];
    this.scale = centre ? CLOSE_SCALE : Math.min((width - 70) / (x1 - x0), (height - 80) / (y1 - y0));
    this.at = (x, y) => [width / 2 + (x - middleX) * this.scale, height / 2 - 10 - (y - middleY) * this.scale];
    this.walls = [leftX.map((x, i) => this.at(x, leftY[i])), rightX.map((x, i) => this.at(x, rightY[i]))];
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(this.pen, { lineCap: "round", lineJoin: "round", font: "12px system-ui, sans-serif" });
    [this.width, this.height] = [width, height];
  }

  stroke(points, strokeStyle, lineWidth) {
    Object.assign(this.pen, { strokeStyle, lineWidth }).beginPath();
    for (const point of points) this.pen.lineTo(...point);
    this.pen.stroke();
  }

  text(words, x, y, textAlign = "left") {
    Object.assign(this.pen, { fillStyle: "#dbe2ee", textAlign }).fillText(words, x, y);
  }

  road() {
    const [left, right] = this.walls.map((wall) => [...wall, wall[0]]);
    const surface = new Path2D();
    for (const point of [...left, ...right.toReversed()]) surface.lineTo(...point);
    this.pen.fillStyle = "#2a3344";
    this.pen.fill(surface);
    for (const wall of [left, right]) this.stroke(wall, "#6b7890", 1);
    this.stroke([left[0], right[0]], "#fff", 3);
  }

  trail(drive, end, topSpeed) {
    const point = (i) => this.at(drive.x[i], drive.y[i]);
    for (let i = 1; i <= end; i++) this.stroke([point(i - 1), point(i)], speedColour(drive.speed[i] / topSpeed), 3);
  }

  car(drive, i, colour) {
    const [x, y] = this.at(drive.x[i], drive.y[i]);
    const corner = (turn, reach) => [x + reach * Math.cos(drive.heading[i] + turn), y - reach * Math.sin(drive.heading[i] + turn)];
    const nose = corner(0, 10);
    this.stroke([nose, corner(2.4, 8), corner(-2.4, 8), nose], "#fff", 3);
    this.pen.fillStyle = colour;
    this.pen.fill();
  }

  /** Each label stands at the nearest free place, with a line to its car. */
  cars(racers, time, labelled) {
    const places = new LabelPlaces(this.width, this.height - 30);
    const shown = racers.map((racer) => ({ ...racer, now: stateAt(racer.drive, time) }));
    for (const car of shown) places.block((car.point = this.at(car.drive.x[car.now], car.drive.y[car.now])), 18, 18);
    for (const { label, colour, point: [x, y] } of labelled ? shown : []) {
      if (x < 0 || x > this.width || y < 0 || y > this.height) continue;
      const half = this.pen.measureText(label).width / 2;
      const near = LABEL_RISES.flatMap((rise) => [1, -1].map((side) => [x + side * (half + 16), y - rise]));
      const centre = places.take(near, 2 * half + 6, 16);
      if (!centre) continue;
      this.stroke([[x, y], [centre[0] - Math.sign(centre[0] - x) * (half + 2), centre[1]]], colour, 1);
      this.text(label, centre[0], centre[1] + 4, "center");
    }
    for (const { drive, now, colour } of shown) this.car(drive, now, colour);
  }

  legend(topSpeed) {
    const y = this.height - 18;
    for (let i = 0; i < 120; i++) this.stroke([[32 + i, y], [33 + i, y]], speedColour(i / 120), 7);
    this.text("0", 22, y + 4, "right");
    this.text(`${topSpeed.toFixed(0)} m/s`, 162, y + 4);
  }
}

function showRace({ champions, scenery: tracks }) {
  const together = champions[0].together;
  const differs = !together && champions.some((one) => [one.fitness].flat()[0] !== one.replayed[0]);
  const caveat = differs ? " They drive under the conditions of generation 0, so a score may differ from the run's." : "";
  const explanation = `The best driver up to each of these generations. The chosen one's trail shows its speed.${caveat}`;
  const ofPack = "The best drivers of the chosen generation race one another. The chosen car's trail shows its speed.";
  const section = card("race", together ? "The pack on the track" : "Champions on the track", together ? ofPack : explanation, true);
  const canvas = element("canvas", { role: "img", ariaLabel: "the track" });
  const slider = element("input", { type: "range", ariaLabel: "time", step: "any" });
  const [clock, side] = [element("output"), element("div")];
  const drives = champions.flatMap((one) => one.drives);
  const topSpeed = drives.reduce((most, drive) => Math.max(most, ...drive.speed), 1);
  const end = Math.max(0, ...drives.map((drive) => last(drive.time)));
  let [chosen, heat, time, rate] = [champions.length - 1, 0, end, 4];
  const driveOf = (champion) => champion.drives[heat];
  const racers = () =>
    together
      ? champions[chosen].drives.map((drive, number) => ({ drive, label: `car ${number + 1}`, colour: colourOf(number) }))
      : champions.map((one, number) => ({ drive: driveOf(one), label: `gen ${one.generation}`, colour: colourOf(number) }));
  const racersOn = (track) => racers().filter(({ drive }) => drive?.track === track);
  const standings = element("dl", { className: "standings" });
  const near = element("canvas", { role: "img", ariaLabel: "the chosen car from close by", style: "height: 220px" });

  function closeUp(own) {
    const now = stateAt(own, time);
    const view = new TrackView(near, tracks[own.track], [own.x[now], own.y[now]]);
    view.road();
    view.cars(racersOn(own.track), time, true);
  }

  function draw() {
    const own = driveOf(champions[chosen]);
    const track = own?.track ?? Object.keys(tracks)[0];
    const view = new TrackView(canvas, tracks[track]);
    view.road();
    view.legend(topSpeed);
    if (own) view.trail(own, stateAt(own, time), topSpeed);
    view.cars(racersOn(track), time, !together);
    standings.replaceChildren(...racersOn(track).map((racer) => standing(racer, time)));
    if (together && own) closeUp(own);
    [slider.max, slider.value, clock.value] = [end, time, `${time.toFixed(1)} s`];
  }

  function choose(number) {
    chosen = number;
    [...table.rows].slice(1).forEach((row, i) => row.classList.toggle("chosen", i === chosen));
    const drive = driveOf(champions[chosen]) ?? { time: [], speed: [] };
    const curves = together
      ? racers().map(({ drive: own, label, colour }) => line(label, own.time, own.speed, colour))
      : [line("speed", drive.time, drive.speed, colourOf(chosen))];
    plot(speeds, curves, "seconds", "speed (m/s)");
    draw();
  }

  const table = listing(
    [together ? "pack of" : "champion of", together ? "scores in this race" : "fitness", ...(differs ? ["in this drive"] : [])],
    champions.map((one, number) => [
      element("button", {}, together ? "" : swatch(colourOf(number)), `generation ${formatted(one.generation)}`),
      formatted(together ? one.replayed : one.fitness),
      ...(differs ? [formatted(one.replayed)] : []),
    ]),
  );
  [...table.rows].slice(1).forEach((row, number) => (row.onclick = () => choose(number)));
  side.append(element("div", { className: "scrolls" }, table));
  const speeds = plotArea(side);
  const play = playButton(
    (seconds) => {
      time = Math.min(time + rate * seconds, end);
      draw();
      return time < end;
    },
    () => (time = time < end ? time : 0),
  );
  slider.oninput = () => {
    time = slider.valueAsNumber;
    draw();
  };
  const pace = chooser("pace", RATES.map((factor) => `${factor}×`), (number) => (rate = RATES[number]));
  pace.selectedIndex = RATES.indexOf(rate);
  const controls = element("div", { className: "controls" }, play, slider, clock, pace);
  const heats = Array.from({ length: Math.max(...champions.map((one) => one.drives.length)) }, (_, i) => `${together ? "car" : "drive"} ${i + 1}`);
  const chooseHeat = (number) => {
    heat = number;
    choose(chosen);
  };
  if (heats.length > 1) controls.append(chooser("drive", heats, chooseHeat));
  section.append(element("div", { className: "pair" }, element("div", {}, canvas, controls, standings, together ? near : ""), side));
  new ResizeObserver(draw).observe(canvas);
  choose(chosen);
}

"use strict";
const element = (id) => document.getElementById(id);
const slider = element("step");
const last = Number(slider.max);
let timer = null;
let direction = 1;

function show(step) {
  slider.value = step;
  element("position").value = `${Number(slider.value) + 1} of ${last + 1}, low to high`;
  for (const strip of document.querySelectorAll(".traversal img")) {
    strip.style.marginLeft = `${-100 * slider.value}%`;
  }
}

function advance() {
  const step = Number(slider.value);
  direction = step === last ? -1 : step === 0 ? 1 : direction;
  show(step + direction);
}

function play(isOn) {
  clearInterval(timer);
  timer = isOn ? setInterval(advance, 140) : null;
  element("play").textContent = isOn ? "Pause" : "Play";
}

function stepBy(steps) {
  play(false);
  show(Number(slider.value) + steps);
}

element("play").onclick = () => play(timer === null);
element("back").onclick = () => stepBy(-1);
element("forward").onclick = () => stepBy(1);
slider.oninput = () => stepBy(0);
show(slider.value);
play(!matchMedia("(prefers-reduced-motion: reduce)").matches);

// What is drawn over the zones. All of it is dark with a white rim, so that it shows on any colour.

import { shorten } from "./shared/text.js";

const INK = "#10181f";
const MOST_LABELS = 40;
const LABELLED = 2200; // square pixels of a zone that has room for its name

function rimmed(context, width) {
  for (const [colour, line] of [["#fff", width + 2.5], [INK, width]]) {
    Object.assign(context, { strokeStyle: colour, lineWidth: line, lineJoin: "round", lineCap: "round" });
    context.stroke();
  }
}

export function drawTrack(context, view, { track, aircraft }) {
  if (!track.length) return;
  context.beginPath();
  let last = null;
  for (const point of aircraft ? [...track, aircraft] : track) {
    const pixel = point && view.pixel(point[0], point[1]);
    if (!pixel) last = null;
    else if (!last) context.moveTo(...(last = pixel));
    else if (Math.abs(pixel[0] - last[0]) + Math.abs(pixel[1] - last[1]) > 2) context.lineTo(...(last = pixel));
  }
  rimmed(context, 2.75);
  context.beginPath();
  context.arc(...view.pixel(...track[0]), 2.5, 0, 2 * Math.PI);
  rimmed(context, 5);
}

/** A position that is no longer current is drawn hollow, with a dashed footprint. */
export function drawAircraft(context, view, { aircraft, footprint }, current) {
  context.save();
  if (footprint) {
    context.beginPath();
    for (const corner of footprint) context.lineTo(...view.pixel(...corner));
    context.closePath();
    context.fillStyle = "#ffffff26";
    if (current) context.fill();
    context.setLineDash(current ? [] : [6, 9]);
    rimmed(context, 1.75);
    context.setLineDash([]);
  }
  if (aircraft) {
    const [longitude, latitude, heading] = aircraft;
    context.translate(...view.pixel(longitude, latitude));
    context.rotate(((heading ?? 0) * Math.PI) / 180);
    context.beginPath();
    if (heading === null) context.arc(0, 0, 9, 0, 2 * Math.PI);
    else for (const corner of [[0, -16], [11, 12], [0, 6], [-11, 12]]) context.lineTo(...corner);
    context.closePath();
    rimmed(context, 3.5);
    context.fillStyle = current ? INK : "#fff";
    context.fill();
  }
  context.restore();
}

/** Names, so that no class is told by its colour alone. `zones` has the largest first. */
export function drawLabels(context, view, { aircraft, chosen }, zones) {
  const font = `700 13px ${getComputedStyle(context.canvas).fontFamily}`;
  Object.assign(context, { font, textAlign: "center", textBaseline: "middle", lineJoin: "round" });
  Object.assign(context, { lineWidth: 3.5, strokeStyle: "#fff", fillStyle: INK });
  const taken = aircraft ? [[...view.pixel(aircraft[0], aircraft[1]), 16]] : [];
  const least = LABELLED * view.metresPerPixel ** 2;
  for (const zone of zones) {
    if (zone.area_m2 < least || taken.length > MOST_LABELS) break;
    const [x, y] = view.pixel(zone.longitude, zone.latitude);
    if (zone.id === chosen || x < 0 || y < 0 || x > view.width || y > view.height) continue;
    const name = shorten(zone.class);
    const half = context.measureText(name).width / 2 + 6;
    if (taken.some(([u, v, other]) => Math.abs(u - x) < half + other && Math.abs(v - y) < 24)) continue;
    taken.push([x, y, half]);
    context.strokeText(name, x, y);
    context.fillText(name, x, y);
  }
}

/** Where the scene model saw each of its scenes best. */
export function drawLandmarks(context, view, { landmarks }) {
  context.font = `italic 700 13px ${getComputedStyle(context.canvas).fontFamily}`;
  Object.assign(context, { textAlign: "left", textBaseline: "middle" });
  for (const [name, longitude, latitude] of landmarks) {
    const [x, y] = view.pixel(longitude, latitude);
    context.beginPath();
    for (const [u, v] of [[0, -8], [8, 0], [0, 8], [-8, 0]]) context.lineTo(x + u, y + v);
    context.closePath();
    rimmed(context, 3);
    context.fillStyle = "#ffd23f";
    context.fill();
    Object.assign(context, { lineWidth: 3.5, strokeStyle: "#fff", fillStyle: INK });
    const text = shorten(name);
    context.strokeText(text, x + 13, y);
    context.fillText(text, x + 13, y);
  }
}

/** The point whose coordinates the list gives. */
export function drawPin(context, view, zone) {
  const [x, y] = view.pixel(zone.longitude, zone.latitude);
  context.beginPath();
  context.moveTo(x, y);
  context.arc(x, y - 20, 8, 0.85 * Math.PI, 0.15 * Math.PI);
  context.closePath();
  rimmed(context, 3);
  context.fillStyle = "#fff";
  context.fill();
}

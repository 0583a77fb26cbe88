// Requests that resolve to the server's answer, or throw its sentence.

import { post } from "./shared/post.js";

const SILENT = "Overfly is not answering. Start it again; strokes wait in this browser until then.";

export async function answer(request) {
  const response = await request.catch(() => Promise.reject(new Error(SILENT)));
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

export const get = async (address) => (await answer(fetch(address))).json();
export const ask = async (address, body = {}) => (await answer(post(address, body))).json();

/** `work` as a function that runs one at a time: calls that come meanwhile make it run once more. */
export function oneAtATime(work) {
  let [running, again] = [null, false];
  const run = async () => {
    try {
      do {
        again = false;
        await work();
      } while (again);
    } finally {
      running = null;
    }
  };
  return () => ((again = true), (running ??= run()));
}

// The socket to the station. Each update is asked for, so there is never a backlog.

const INTERVAL = 200; // milliseconds
const PATIENCE = 5000;

export class Feed {
  #socket;
  #timer;
  #waiting = true;
  #again = false;
  #heard = performance.now();

  /** `question` gives what to ask; `onGone` is told for how many seconds the station has been silent. */
  constructor({ question, onSetting, onUpdate, onGone }) {
    Object.assign(this, { question, onSetting, onUpdate, onGone });
    this.#connect();
    setInterval(() => this.#watch(), 500);
  }

  /** Now, or as soon as the last question has its answer. */
  ask() {
    this.#again = this.#waiting;
    if (this.#waiting) return;
    clearTimeout(this.#timer);
    this.#waiting = true;
    this.#heard = performance.now();
    this.#socket.send(JSON.stringify(this.question()));
  }

  #connect() {
    this.#waiting = true;
    this.#socket = new WebSocket(new URL("updates", location.href.replace(/^http/, "ws")));
    this.#socket.onmessage = ({ data }) => {
      const update = JSON.parse(data);
      this.#waiting = false;
      this.#heard = performance.now();
      this.#timer = setTimeout(() => this.ask(), this.#again || update.setting || update.map?.more ? 0 : INTERVAL);
      if (update.setting) this.onSetting(update.setting);
      else this.onUpdate(update);
    };
    this.#socket.onclose = () => {
      this.#waiting = true;
      clearTimeout(this.#timer);
      this.onGone((performance.now() - this.#heard) / 1000);
      setTimeout(() => this.#connect(), 1000);
    };
  }

  // A tablet that leaves the Wi-Fi keeps a socket that looks open.
  #watch() {
    const silence = performance.now() - this.#heard;
    if (this.#waiting && silence > PATIENCE) this.onGone(silence / 1000);
  }
}

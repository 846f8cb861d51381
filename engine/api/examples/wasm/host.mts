// Runs the server in a WebAssembly module on this process's standard input and output:
//
//     node host.mts mcp_engine_wasm_example.wasm

import { randomFillSync } from "node:crypto";
import { readFileSync } from "node:fs";

interface Module {
  memory: WebAssembly.Memory;
  turn(): number;
}

const { stdin, stdout } = process;
let inputEnded = false;
let finished = false;
let alarm: { due: number; timer: NodeJS.Timeout } | undefined;

function turn(): void {
  if (finished || server.turn()) return;
  finished = true;
  clearTimeout(alarm?.timer);
  stdin.destroy();
}

/** Good only until the module's memory grows. */
function view(address: number, length: number): Uint8Array {
  return new Uint8Array(server.memory.buffer, address >>> 0, length);
}

const host = {
  monotonic_ms: (): number => performance.now(),
  unix_ms: (): number => Date.now(),

  turn_within(ms: number): void {
    const due = performance.now() + ms;
    if (alarm !== undefined && alarm.due <= due) return;
    clearTimeout(alarm?.timer);
    const ring = (): void => {
      alarm = undefined;
      turn();
    };
    // Node takes a longer delay for 1 ms.
    alarm = { due, timer: setTimeout(ring, Math.min(ms, 2 ** 31 - 1)) };
  },

  fill_random(address: number, length: number): void {
    randomFillSync(view(address, length));
  },

  read(address: number, room: number): number {
    const chunk: Buffer | null = stdin.read(Math.min(room, stdin.readableLength));
    if (chunk === null) return inputEnded ? 0 : -1;
    view(address, room).set(chunk);
    return chunk.length;
  },

  write(address: number, length: number): boolean {
    if (stdout.writableNeedDrain) return false;
    stdout.write(view(address, length).slice());
    return true;
  },
};

const [path] = process.argv.slice(2);
if (path === undefined) throw new Error("usage: node host.mts MODULE.wasm");
const { instance } = await WebAssembly.instantiate(readFileSync(path), { host });
const server = instance.exports as unknown as Module;

stdin.on("readable", turn);
stdin.on("end", () => {
  inputEnded = true;
  turn();
});
stdout.on("drain", turn);

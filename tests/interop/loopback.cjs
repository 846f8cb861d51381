// Preloaded with `node -r`, so that a TCP server that names no host listens on loopback alone.
//
// The conformance suite's mock servers read `address()` right after `listen(0)`. Giving `listen` a
// host would make it bind later, so this wraps the private method that does the binding.

const { Server } = require("node:net");

const bind = Server.prototype._listen2;

Server.prototype._listen2 = function (address, port, family, ...rest) {
  const everywhere = !address && port >= 0;
  return everywhere
    ? bind.call(this, "127.0.0.1", port, 4, ...rest)
    : bind.call(this, address, port, family, ...rest);
};

// Preloaded into a server that takes a port and no host, and would listen on every interface.
const { Server } = require("node:net");
const listen = Server.prototype.listen;

Server.prototype.listen = function (port, callback) {
  return listen.call(this, Number(port), "127.0.0.1", callback);
};

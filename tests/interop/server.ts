// Serves one tool with the official TypeScript SDK. README.md gives the modes.
// The legacy ones use the SDK's first major version, which is what such servers run.

import { randomUUID } from "node:crypto";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { McpServer as LegacyServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

const info = { name: "interop-typescript", version: "1.0.0" };
const inputSchema = z.object({ a: z.number(), b: z.number() });

function add({ a, b }: z.infer<typeof inputSchema>) {
  return { content: [{ type: "text" as const, text: String(a + b) }] };
}

function legacyServer(): LegacyServer {
  const server = new LegacyServer(info);
  server.registerTool("add", { inputSchema }, add);
  return server;
}

function modern(): RequestListener {
  const handler = createMcpHandler(() => {
    const server = new McpServer(info);
    server.registerTool("add", { inputSchema }, add);
    return server;
  });
  return async (request, response) => {
    const answer = await handler.fetch(
      new Request(`http://${request.headers.host}${request.url}`, {
        method: request.method,
        headers: request.headers as Record<string, string>,
        body: request.method === "POST" ? await buffer(request) : null,
      }),
    );
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const chunk of answer.body ?? []) {
      response.write(chunk);
    }
    response.end();
  };
}

function legacy(): RequestListener {
  const sessions = new Map<unknown, StreamableHTTPServerTransport>();
  return async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (transport === undefined) {
      const id = randomUUID();
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => id });
      sessions.set(id, transport);
      await legacyServer().connect(transport);
    }
    await transport.handleRequest(request, response);
  };
}

function sse(): RequestListener {
  const sessions = new Map<unknown, SSEServerTransport>();
  return async (request, response) => {
    const transport = sessions.get(request.url);
    if (transport !== undefined) {
      await transport.handlePostMessage(request, response);
    } else if (request.method === "GET") {
      const opened = new SSEServerTransport("/messages", response);
      sessions.set(`/messages?sessionId=${opened.sessionId}`, opened);
      await legacyServer().connect(opened);
    } else {
      response.writeHead(404).end();
    }
  };
}

const listener = Object.entries({ modern, legacy, sse }).find(([mode]) => mode === process.argv[2]);
if (listener === undefined) {
  throw new Error("usage: node server.ts modern|legacy|sse");
}
const http = createServer(listener[1]()).listen(0, "127.0.0.1", () => {
  console.error(`listening on http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`);
});

// A real authorization server, `oidc-provider`, whose access tokens are JWTs for whichever resource
// is asked for. README.md gives its options, its clients and the route that rotates its keys.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import Provider, { type AdapterFactory, type ClientMetadata, type JWK } from "oidc-provider";

const { values: options } = parseArgs({
  options: {
    issuer: { type: "string" },
    lifetime: { type: "string", default: "600" },
  },
});
const lifetime = Number(options.lifetime);
const scopes = ["notes:read", "notes:write"];
const cookieKey = randomUUID();

const generators = {
  RS256: () => generateKeyPairSync("rsa", { modulusLength: 2048 }),
  PS256: () => generateKeyPairSync("rsa", { modulusLength: 2048 }),
  ES256: () => generateKeyPairSync("ec", { namedCurve: "P-256" }),
  EdDSA: () => generateKeyPairSync("ed25519"),
};
type Algorithm = keyof typeof generators;
type Key = JWK & { alg: Algorithm; kid: string };

function isAlgorithm(name: string): name is Algorithm {
  return Object.hasOwn(generators, name);
}

let keysMade = 0;

function newKey(alg: Algorithm): Key {
  keysMade += 1;
  const jwk = generators[alg]().privateKey.export({ format: "jwk" });
  return { ...jwk, alg, kid: `key-${keysMade}`, use: "sig" };
}

function service(id: string): ClientMetadata {
  return {
    client_id: id,
    client_secret: "for-tests-only",
    token_endpoint_auth_method: "client_secret_post",
    grant_types: ["client_credentials"],
    response_types: [],
  };
}

function newProvider(
  issuer: string,
  signing: Key,
  earlier: Key[],
  adapter?: AdapterFactory,
): Provider {
  const provider = new Provider(issuer, {
    adapter,
    jwks: { keys: [signing, ...earlier] },
    cookies: { keys: [cookieKey] },
    clients: [service("service"), service("expired-service")],
    clientDefaults: { id_token_signed_response_alg: signing.alg },
    scopes: ["openid", "offline_access", ...scopes],
    ttl: { AccessToken: lifetime, ClientCredentials: lifetime },
    features: {
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        enabled: true,
        useGrantedResource: () => true,
        getResourceServerInfo: (_context, audience) => ({
          audience,
          scope: scopes.join(" "),
          accessTokenFormat: "jwt",
          jwt: { sign: { alg: signing.alg, kid: signing.kid } },
        }),
      },
    },
    formats: {
      customizers: {
        // Spares a test the wait for a token to expire.
        jwt: (_context, token, jwt) => {
          if (token.clientId === "expired-service") {
            jwt.payload.exp = Math.floor(Date.now() / 1000) - 1;
          }
        },
      },
    },
  });
  provider.on("server_error", (_context, error) => console.error(error));
  return provider;
}

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const issuer = options.issuer ?? url;

let signing = newKey("RS256");
let earlier: Key[] = [];
const first = newProvider(issuer, signing, earlier);
// Clients, sessions and grants stay in the first provider's memory, so they outlive a rotation.
const firstMemory: AdapterFactory = (model) => Reflect.get(first, model).adapter;
let respond = first.callback();

server.on("request", (request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? "/", url);
  const alg = searchParams.get("alg") ?? signing.alg;
  if (request.method !== "POST" || pathname !== "/rotate") {
    respond(request, response);
  } else if (isAlgorithm(alg)) {
    earlier = searchParams.has("retire") ? [] : [signing, ...earlier];
    signing = newKey(alg);
    // A provider's keys are fixed when it is made.
    respond = newProvider(issuer, signing, earlier, firstMemory).callback();
    response.end();
  } else {
    response.writeHead(400).end(`alg must be one of ${Object.keys(generators)}`);
  }
});
console.error(`listening on ${url}`);

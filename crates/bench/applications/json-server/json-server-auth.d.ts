// What the shop uses of json-server-auth, so that checking its types needs no installed shop.
declare module "json-server-auth" {
  import { RequestHandler } from "express";

  const auth: RequestHandler[] & { rewriter(permissions: Record<string, number>): RequestHandler };
  export = auth;
}

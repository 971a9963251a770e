// hermes-ssh's plugin for OpenCode. It passes events to `hermes-anchor hook opencode`.
// `hermes-anchor setup` writes this file, and overwrites any change to it.

import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";

const SETUP = {};

// How much of the end of a command's output is passed on.
const LONGEST_OUTPUT = 8000;

// Any failure of the hook counts as an empty answer, so that the command goes ahead.
function callHook(event) {
  const answer = new Promise((resolve) => {
    const options = { timeout: SETUP.timeout, killSignal: "SIGKILL" };
    const hook = execFile("/bin/sh", ["-c", SETUP.command], options, (_, text) => resolve(text));
    hook.stdin.on("error", () => {});
    hook.stdin.end(JSON.stringify(event, wellFormed));
    // What the shell has started may outlive it, and keep its output open.
    setTimeout(resolve, SETUP.timeout).unref();
  });
  return answer.then((text) => JSON.parse(text) ?? {}).catch(() => ({}));
}

// Text that was cut within a character would make the whole event unreadable.
function wellFormed(_key, value) {
  return typeof value === "string" ? value.toWellFormed() : value;
}

class Session {
  // Whether the hook has heard of it from this process, and whether it was created here.
  isAnnounced = false;
  isNew = false;
  isEnabled = true;
  parent = undefined;
  // Changes with each request to the model.
  response = undefined;
  // The ids of the calls that the guard has let go, until they end.
  running = new Set();
  // The hook hears of a session's events in order.
  queue = Promise.resolve({});

  constructor(id, cwd) {
    this.id = id;
    this.cwd = cwd;
  }

  send(event, fields = {}) {
    const { id: session, parent, cwd, response } = this;
    this.queue = this.queue.then(() => callHook({ event, session, parent, cwd, response, ...fields }));
    return this.queue;
  }
}

export const HermesSsh = async ({ directory }) => {
  const sessions = new Map();

  function find(id) {
    if (!sessions.has(id)) sessions.set(id, new Session(id, directory));
    return sessions.get(id);
  }

  // OpenCode calls no hook after a tool that fails. A command that fails is no such case: it
  // has an exit status, so an error means that it was denied or broken off.
  function reportFailure({ sessionID, callID, tool, state }) {
    const session = find(sessionID);
    if (!session.running.delete(callID) || tool === "bash") return;
    session.send("failed", { tool, call: callID, args: state.input });
  }

  return {
    async event({ event: { type, properties } }) {
      if (type === "session.created" || type === "session.updated") {
        const session = find(properties.info.id);
        session.parent = properties.info.parentID;
        session.isNew ||= type === "session.created";
      } else if (type === "session.compacted") {
        find(properties.sessionID).send("compacted");
      } else if (type === "session.idle") {
        find(properties.sessionID).send("idle");
      } else if (type === "message.part.updated" && properties.part.state?.status === "error") {
        reportFailure(properties.part);
      }
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const session = find(sessionID);
      const answers = [];
      if (!session.isAnnounced && !session.parent) {
        answers.push(await session.send(session.isNew ? "start" : "resume"));
      }
      session.isAnnounced = true;
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      answers.push(await session.send("prompt", { text: typed.map((part) => part.text).join("\n") }));
      const text = answers.flatMap((answer) => answer.context ?? []).join("\n");
      if (!text || parts.length === 0) return;
      // Parts are sorted by their ids. The user is not shown a synthetic one.
      const id = `${parts.at(-1).id}h`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text });
    },

    async "chat.params"({ sessionID, agent }) {
      // The title is asked for while the first response runs.
      if (agent !== "title") find(sessionID).response = randomUUID();
    },

    async "tool.execute.before"({ sessionID, callID, tool }, { args }) {
      const session = find(sessionID);
      if (["bash", "write", "edit", "apply_patch"].includes(tool)) {
        const answer = await session.send("before", { tool, call: callID, args });
        if (typeof answer.stop === "string") throw new Error(answer.stop);
        session.isEnabled = answer.enabled !== false;
      }
      session.running.add(callID);
    },

    async "tool.execute.after"({ sessionID, callID, tool, args }, result) {
      const session = find(sessionID);
      session.running.delete(callID);
      const fields = { tool, call: callID, args };
      if (tool === "bash") {
        fields.exit = result?.metadata?.exit;
        fields.output = result?.output?.slice(-LONGEST_OUTPUT);
      }
      const { context } = await session.send("after", fields);
      if (!context) return;
      // An MCP server's tool has a list of contents instead.
      if (typeof result?.output === "string") result.output += `\n\n${context}`;
      else result?.content?.push({ type: "text", text: context });
    },

    async "shell.env"({ sessionID }, { env }) {
      // A terminal that the user opens has no session.
      if (!sessionID || !find(sessionID).isEnabled) return;
      for (const name of SETUP.foreignVariables) {
        if (process.env[name]) env[name] = "";
      }
      env[SETUP.variable] = sessionID;
      env.PATH = `${SETUP.links}:${env.PATH ?? process.env.PATH}`;
    },

    async dispose() {
      const announced = [...sessions.values()].filter((session) => session.isAnnounced);
      await Promise.all(announced.map((session) => session.send("end")));
    },
  };
};

// Starts the browser that BROWSER_KIND names, headless and with nothing to fetch.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

export const IS_FIREFOX = process.env.BROWSER_KIND === "firefox";

/** @param {string[]} names */
function onPath(names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = names.flatMap((name) => folders.map((place) => join(place, name)));
  return paths.find(existsSync) ?? assert.fail(`there is no ${names[0]} on PATH`);
}

export function launch() {
  if (IS_FIREFOX) {
    // This channel drives a stock Firefox. From Playwright 1.66 it needs a command that Firefox 153 lacks.
    return firefox.launch({
      channel: "moz-firefox",
      executablePath: onPath(["firefox", "firefox-esr"]),
      firefoxUserPrefs: {
        "dom.events.testing.asyncClipboard": true,
        // Playwright loses a page that Back takes from the cache. Loading it again is the harder case anyway.
        "browser.sessionhistory.max_total_viewers": 0,
      },
    });
  }
  return chromium.launch({
    executablePath: onPath(["chromium", "chromium-browser"]),
    // Chromium refuses to start as root with its sandbox, and only then goes without.
    chromiumSandbox: process.getuid?.() !== 0,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}

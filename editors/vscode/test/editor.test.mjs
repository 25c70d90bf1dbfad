// The extension as a user meets it. With SCREENSHOT=FILE, the first test saves the manual's picture.

import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { createVSIX } from "@vscode/vsce";
import { PATIENCE, program, startWorkbench, write } from "./workbench.mjs";

const DEMO = new URL("../../../fixtures/demo", import.meta.url);
const FXLINT = program("fxlint");

let workbench;
before(async () => (workbench = await startWorkbench()));
after(() => workbench?.stop());

function demo(name) {
  const folder = join(workbench.home, name, "demo");
  cpSync(DEMO, folder, { recursive: true });
  write(join(folder, "fxlint.toml"), "");
  return folder;
}

/** Returns a function that says whether this copy has been run. */
function install(bin) {
  write(join(bin, "fxlint"), `#!/bin/sh\n: > "$0.ran"\nexec "${FXLINT}" "$@"\n`, 0o755);
  return () => existsSync(join(bin, "fxlint.ran"));
}

async function until(condition) {
  for (const deadline = Date.now() + PATIENCE; !(await condition()); await sleep(200)) {
    assert.ok(Date.now() < deadline, `still false: ${condition}`);
  }
}

function warnings(page, count) {
  const label = count ? `Warnings: ${count}` : "No Problems";
  return page.locator(`[id="status.problems"][aria-label^="${label}"]`).waitFor();
}

function goTo(page, name) {
  return page
    .locator(".view-line", { hasText: new RegExp(`def\\s${name}`) })
    .getByText(name)
    .click();
}

async function applyQuickFix(page, title, beforeApplying) {
  await page.keyboard.press("Control+.");
  const fix = page.locator(".action-widget .monaco-list-row", { hasText: title });
  await fix.waitFor();
  await beforeApplying?.();
  assert.match(await fix.getAttribute("class"), /\bfocused\b/, "the safe fix comes first");
  await page.keyboard.press("Enter");
}

async function saved(page, file) {
  const old = readFileSync(file, "utf8");
  await page.keyboard.press("Control+s");
  await until(() => ![old, ""].includes(readFileSync(file, "utf8")));
  return readFileSync(file, "utf8");
}

test("the diagnostic shows and the quick fix applies, with fxlint in .venv", async (t) => {
  const folder = demo("fix");
  install(join(folder, ".venv/bin"));
  const page = await workbench.open(t, folder, "model.py", { trust: true });
  await warnings(page, 2);
  await page.locator(".view-line", { hasText: /graph:\s\(y,\sx\)/ }).waitFor();
  await page.locator('[id="status.problems"]').click();
  const problem = page.locator(".markers-panel .monaco-list-row", { hasText: "FXL002" });
  assert.match(await problem.innerText(), /`kernel` ahead of `image`/);
  await goTo(page, "convolve");
  await applyQuickFix(page, /^Pin/, async () => {
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  });
  await warnings(page, 1);
  assert.match(await saved(page, join(folder, "model.py")), /def convolve.*\n.*image is None/);
});

test("a missing fxlint is reported, and found on PATH once it is installed", async (t) => {
  const page = await workbench.open(t, demo("missing"), "model.py", { trust: true });
  const message = page.locator(".notification-toast", { hasText: "fxlint was not found" });
  assert.match(await message.innerText(), /environment or on PATH.*pip install/s);
  install(workbench.bin);
  t.after(() => rmSync(workbench.bin, { recursive: true }));
  await message.getByRole("button", { name: "Try Again" }).click();
  await warnings(page, 2);
});

test("a workspace's own fxlint and fxlint.path count only once it is trusted", async (t) => {
  const folder = demo("untrusted");
  const [local, configured] = [".venv/bin", "tools"].map((bin) => install(join(folder, bin)));
  write(join(folder, ".vscode/settings.json"), '{"fxlint.path": "tools/fxlint"}');
  const page = await workbench.open(t, folder, "model.py", { trust: false });
  const message = page.locator(".notification-toast", { hasText: "fxlint was not found on PATH" });
  await message.getByRole("button", { name: "Manage Trust" }).click();
  assert.deepEqual([local(), configured()], [false, false]);
  await page
    .getByRole("button", { name: /^Trust\b(?! Parent)/ })
    .first()
    .click();
  await warnings(page, 2);
  assert.deepEqual([local(), configured()], [false, true]);
});

test("a notebook's cell gets the diagnostic and the quick fix", async (t) => {
  const folder = join(workbench.home, "notebook");
  install(join(folder, ".venv/bin"));
  const code = (source) => ({
    cell_type: "code",
    source,
    metadata: {},
    outputs: [],
    execution_count: null,
  });
  const cells = [
    { cell_type: "markdown", source: "# Attention", metadata: {} },
    code("%matplotlib inline\nimport torch"),
    code("def attend(query: torch.Tensor, key: torch.Tensor):\n    return query @ key.T"),
    // It keeps the graph, which makes the reorder a warning.
    code("graphs = []\ndef engine(gm, inputs):\n    graphs.append(gm)\n    return gm.forward"),
    code("torch.compile(attend, backend=engine)"),
  ];
  const metadata = { language_info: { name: "python" } };
  const file = join(folder, "train.ipynb");
  write(file, JSON.stringify({ cells, metadata, nbformat: 4, nbformat_minor: 2 }));
  const page = await workbench.open(t, folder, "train.ipynb", { trust: true });
  await warnings(page, 1);
  await goTo(page, "attend");
  await applyQuickFix(page, /^Pin/);
  await warnings(page, 0);
  assert.match(JSON.parse(await saved(page, file)).cells[2].source[1], /query is None/);
  await page.keyboard.press("Control+z");
  await warnings(page, 1);
});

// Last, so that the others run without a Python extension.
test("the selected interpreter's fxlint is used, and a change of interpreter is followed", async (t) => {
  const packagePath = join(workbench.home, "python.vsix");
  const cwd = fileURLToPath(new URL("python-stand-in", import.meta.url));
  await createVSIX({
    cwd,
    packagePath,
    dependencies: false,
    skipLicense: true,
    allowMissingRepository: true,
  });
  workbench.installExtension(packagePath);

  const folder = demo("selected");
  const [local, first, second] = [".venv", "../first", "../second"].map((environment) =>
    install(join(folder, environment, "bin")),
  );
  const configure = (settings) =>
    write(join(folder, ".vscode/settings.json"), JSON.stringify(settings));
  const selecting = (name) => ({ "python.selected": join(folder, "..", name, "bin/python") });
  configure(selecting("first"));
  const page = await workbench.open(t, folder, "model.py", { trust: true });
  await warnings(page, 2);
  assert.deepEqual([local(), first(), second()], [false, true, false]);
  configure(selecting("second"));
  await until(second);
  configure({ ...selecting("second"), "fxlint.settings": { ignore: ["FXL002"] } });
  await warnings(page, 1);
});

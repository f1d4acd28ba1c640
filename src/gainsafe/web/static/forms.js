// Sends forms and logs. `data-do` names an action, and `data-with` adds fields to those of the form.
"use strict";

/** Beside its field if the screen has that, and otherwise beside what was pressed. */
function showError({ error, field }, source) {
  const cause = field && all("[name], [data-errors]", screenArea).find((x) => (x.name ?? x.dataset.errors) === field);
  const line = errorLine(error);
  line.dataset.shown = "";
  if (cause?.name) cause.ariaInvalid = "true";
  cause?.closest("details")?.setAttribute("open", "");
  const place = cause || source;
  (place.closest(".row, .buttons, .drop") ?? place).after(line);
  return line;
}

function clearErrors() {
  for (const line of all("[data-shown]")) line.remove();
  for (const input of all("[aria-invalid]")) input.ariaInvalid = null;
}

function upload(file, progress) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.upload.onprogress = ({ loaded, total }) => progress(`Sending ${file.name}: ${Math.round((100 * loaded) / total)}%`);
    sending.onload = () => (sending.status === 200 ? resolve(JSON.parse(sending.response).upload) : reject(refusal(sending.response)));
    sending.onerror = () => reject({ error: `${file.name} could not be sent. Wait until it is whole, and drop it again.` });
    sending.open("POST", address("upload", { name: file.name }));
    sending.send(file);
  });
}

/** One action at a time, so that a double click does it once. */
async function send(source, file) {
  if (acting) return;
  const form = source.closest("form");
  const fields = { ...(form && fieldsOf(form)), ...JSON.parse(source.dataset.with ?? "{}") };
  const progress = (text) => (source.dataset.progress = text);
  acting += 1;
  source.ariaBusy = "true";
  clearErrors();
  try {
    if (file) {
      await act("check_size", { name: file.name, size: String(file.size) });
      fields.upload = await upload(file, progress);
      progress(`Reading ${file.name}…`);
    }
    const reply = await act(source.dataset.do, fields);
    for (const key of [...typed.keys()]) if (key.startsWith(`${form?.id}/`)) typed.delete(key);
    if (reply.said) say(reply.said);
    if (reply.study && reply.study !== study) return location.assign(`?${new URLSearchParams({ token, study: reply.study })}#${reply.screen}`);
    if (reply.screen && `#${reply.screen}` !== location.hash) location.hash = reply.screen;
    else await new Promise((done) => (screenArea.addEventListener("drawn", done, { once: true }), show().catch(done)));
  } catch (error) {
    showError(error, source).scrollIntoView({ block: "nearest" });
  } finally {
    acting -= 1;
    source.ariaBusy = null;
    delete source.dataset.progress;
  }
}

/** The draft is kept on the server at each change, and the pictures that depend on it follow. */
async function keepDraft(form, input) {
  clearErrors();
  const parts = all("[data-part]", form).filter((part) => input.closest("[data-moves]")?.dataset.moves.includes(part.dataset.part));
  for (const part of parts) part.ariaBusy = "true";
  await act("keep_draft", fieldsOf(form)).catch((error) => showError(error, input));
  if ("redraws" in input.dataset) return show();
  for (const part of parts) await load(part);
}

addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.submitter?.dataset.do) send(event.submitter);
  else if (event.submitter?.dataset.shows) load(document.getElementById(event.submitter.dataset.shows));
});

addEventListener("click", async ({ target, detail }) => {
  const button = target.closest("button[type=button]");
  if (button?.dataset.do && detail < 2) send(button); // a second click could meet the next trial's button
  if (button?.dataset.copy) {
    await navigator.clipboard.writeText(button.dataset.copy);
    say(`Copied ${button.dataset.copy}`);
  }
  if (button?.dataset.adds) {
    const input = button.form.elements[button.dataset.to];
    input.value = `${input.value} ${button.dataset.adds}`.trim();
    keepDraft(button.form, input);
  }
  const link = target.closest("a[data-opens]");
  if (link) link.href = address(link.dataset.opens);
});

addEventListener("input", ({ target }) => {
  if (target.name && target.form?.id !== "draft") typed.set(keyOf(target), target.value);
});

addEventListener("change", ({ target }) => {
  if (target.type === "file") {
    if (target.files[0]) send(target.closest(".drop"), target.files[0]).then(() => (target.value = ""));
  } else if (target.form?.id === "draft") {
    keepDraft(target.form, target);
  } else if (target.form && target.form.id !== "sliders") {
    for (const part of all("[data-from]")) if (part.dataset.from === target.form.id) load(part);
  }
});

// A file that misses its place must not replace the page.
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    const zone = event.target.closest?.(".drop");
    zone?.classList.toggle("over", kind === "dragover");
    if (kind !== "drop" || !zone) return;
    const { files } = event.dataTransfer;
    if (files.length === 1) send(zone, files[0]);
    else clearErrors(), showError({ error: "Drop one log at a time." }, zone);
  });
}

// A part that failed on one field shows its error there.
addEventListener("drawn", ({ target }) => {
  const line = target !== screenArea && target.querySelector(":scope > .error[data-field]");
  const there = line && all("[name]", screenArea).some((input) => input.name === line.dataset.field);
  if (!there) return;
  if (!all("[data-shown]").some((x) => x.textContent === line.textContent)) showError({ error: line.textContent, field: line.dataset.field }, target);
  line.remove();
});

// Dragging across the first log chooses the part to use.
addEventListener("plotted", ({ target: chart }) => {
  if (!chart.closest("[data-part=signals]")) return;
  chart.on("plotly_selected", (chosen) => {
    if (!chosen?.range) return;
    const { elements } = chart.closest("form");
    [elements.from.value, elements.to.value] = chosen.range.x.map((x) => +Math.max(x, 0).toPrecision(5));
    keepDraft(elements.from.form, elements.from);
  });
});

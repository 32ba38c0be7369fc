// A plain script, since browsers load no modules into a page that is opened from disk.

const [file, status, text, results] = ["file", "status", "text", "results"].map((id) =>
  document.getElementById(id),
);
let model = null;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function spelled(value, confidence) {
  if (value === null) return "not sure";
  if (Array.isArray(value)) return value.join(", ") || "no label";
  return confidence === null ? value.toLocaleString() : String(value);
}

function section([task, { value, confidence, top }]) {
  const rows = top.map(([label, probability]) =>
    element(
      "div",
      { className: "label" },
      element("span", {}, String(label)),
      element("meter", { value: probability, ariaLabel: String(label) }),
      element("span", {}, `${(100 * probability).toFixed(0)}%`),
    ),
  );
  const title = element("h2", {}, `${task}: ${spelled(value, confidence)}`);
  return element("section", {}, title, ...rows);
}

function show() {
  const [found] = model && text.value ? model.annotate([text.value], undefined, { topK: 3 }) : [{}];
  results.replaceChildren(...Object.entries(found).map(section));
}

async function openModel(source) {
  try {
    const bytes = await source.arrayBuffer();
    model = await manyhead.load(bytes);
    const size = (bytes.byteLength / 1e6).toFixed(2);
    status.textContent = `${size} MB, with the tasks ${model.tasks.join(", ")}.`;
  } catch (error) {
    model = null;
    status.textContent = error.message;
  }
  text.disabled = !model;
  text.focus();
  show();
}

text.addEventListener("input", show);
file.addEventListener("change", () => file.files.length && openModel(file.files[0]));

if (typeof manyhead === "undefined") {
  status.textContent = "The runtime is not built yet. Run npm ci in runtimes/js.";
  file.disabled = true;
} else if (location.protocol !== "file:") {
  fetch("model.safetensors").then((response) => response.ok && openModel(response));
}

// Scores the case in the form. The model arrives as JSON: a list of nodes, each after its operands.
(() => {
  "use strict";
  const root = document.currentScript.parentElement;
  const model = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
  const { words } = model;
  const MOST_FAULTS = 5;

  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const operations = {
    add: sum,
    subtract: ([a, b]) => a - b,
    multiply: ([a, b]) => a * b,
    divide: ([a, b]) => a / b,
    maximum: (values) => Math.max(...values),
    minimum: (values) => Math.min(...values),
    log: ([x]) => Math.log(x),
    exp: ([x]) => Math.exp(x),
    sqrt: ([x]) => Math.sqrt(x),
    abs: ([x]) => Math.abs(x),
    floor: ([x]) => Math.floor(x),
    less: ([a, b]) => a < b,
    at_most: ([a, b]) => a <= b,
    equal: ([a, b]) => a === b,
    is_missing: ([x]) => Number.isNaN(x),
    within: ([x], size) => (Math.abs(x) <= size ? x : NaN),
    flush: ([x]) => x,
    choose: (parts) => {
      const met = parts.findIndex((part, at) => at % 2 === 0 && part === true);
      return parts[met < 0 ? parts.length - 1 : met + 1];
    },
    lookup: ([x], [keys, values]) => model.lists[values][model.lists[keys].indexOf(x)] ?? NaN,
    step_function: ([x], [cuts, values]) =>
      Number.isNaN(x) ? NaN : values[cuts.filter((cut) => x >= cut).length],
    quadratic: (x, rows) =>
      sum(rows.map((row, i) => x[i] * sum(row.map((cell, j) => (i === j ? 1 : 2) * cell * x[j])))),
    input: (_, place, inputs) => inputs[place],
  };

  function evaluate(inputs) {
    const values = [];
    for (const node of model.nodes) {
      if (!Array.isArray(node)) values.push(node ?? NaN);
      else values.push(operations[node[0]](node[1].map((at) => values[at]), node[2], inputs));
    }
    return values;
  }

  // Strings among the children become text nodes, so users' text is never taken for markup.
  function element(tag, properties, ...children) {
    const parent = Object.assign(document.createElement(tag), properties);
    parent.append(...children);
    return parent;
  }

  // Lets a long name break after an underscore.
  const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, element("wbr", {})]);

  function control(field) {
    if (!field.options) {
      const placeholder = field.optional ? words.missing : "";
      return element("input", { type: field.type ?? "text", step: "any", value: field.start, placeholder });
    }
    const options = field.optional ? [...field.options, ["", words.missing]] : field.options;
    return element("select", {}, ...options.map(([value, name]) => element("option", { value }, name)));
  }

  // NaN for a blank, and infinity for what cannot be read.
  function read(field, input) {
    const text = input.value.normalize("NFKC").replaceAll("−", "-").trim();
    if (input.validity.badInput) return Infinity;
    if (!text) return NaN;
    const code = field.codes?.find(([name]) => name === text.replaceAll(" ", ""));
    if (code) return code[1];
    if (field.type) return Date.parse(field.type === "date" ? text : `${text}Z`) / 1000;
    const digits = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text) ? text.replaceAll(",", "") : text;
    return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(digits) ? Number(digits) : Infinity;
  }

  function complaint(field, value) {
    if (Number.isNaN(value)) return field.optional ? "" : words.needed;
    if (!Number.isFinite(value)) return words.unreadable;
    if (field.codes?.some(([, code]) => code === value)) return "";
    if (model.lists[field.unseen]?.includes(value)) return words.new_code;
    return field.usual && (value < field.usual[0] || value > field.usual[1]) ? words.far : "";
  }

  function percent(p) {
    if (p < 1e-4) return "<0.01%";
    if (p > 1 - 1e-4) return ">99.99%";
    return `${(100 * p).toFixed(p < 0.01 || p > 0.99 ? 2 : 1)}%`;
  }

  function withSign(x) {
    const digits = Math.abs(x) < 1e4 ? Math.abs(x).toFixed(3) : Math.abs(x).toExponential(2);
    return Number(digits) === 0 ? digits : (x < 0 ? "−" : "+") + digits;
  }

  // A figure keeps its full precision, for programs that read the page.
  const figure = (value, text) => element("data", { value }, Number.isNaN(value) ? "–" : text);

  function card(output, values) {
    const value = values[output.node];
    const text = output.labels ? output.labels[value] : output.whole ? String(value) : percent(value);
    const [low, high] = (output.limits ?? []).map((at) => figure(values[at], percent(values[at])));
    const detail = Number.isNaN(value) ? [] : [output.detail ?? "", ...(low ? [low, words.to, high] : [])];
    const parts = [element("dd", { className: "value" }, figure(value, text)), element("dd", {}, ...detail)];
    const box = element("div", {}, element("dt", {}, output.title), ...parts);
    box.dataset.name = output.name;
    return box;
  }

  function bar(share) {
    const box = element("i", { className: share < 0 ? "calc-down" : "calc-up" });
    box.style.width = `${50 * Math.abs(share)}%`;
    return box;
  }

  function contributions(values) {
    const size = (row) => Math.max(...row.values.map(Math.abs));
    const rows = model.rows.map((row) => ({ name: row.name, values: row.nodes.map((at) => values[at]) }));
    rows.sort((a, b) => size(b) - size(a));
    // Small contributions should look small, even where there are no others.
    const largest = Math.max(0.5, ...rows.map(size));
    const all = [model.baseline, ...rows];
    const total = { name: words.total, values: model.headings.map((_, at) => sum(all.map((row) => row.values[at]))) };
    const hasBars = model.headings.length === 1;
    const line = (row) => {
      const cells = row.values.map((value) => element("td", {}, figure(value, withSign(value))));
      const bars = rows.includes(row) ? [bar(row.values[0] / largest)] : [];
      if (hasBars) cells.unshift(element("td", { className: "calc-bar" }, ...bars));
      return element("tr", {}, element("td", { className: "words" }, ...breakable(row.name)), ...cells);
    };
    const headings = model.headings.map((name) => element("th", { colSpan: hasBars ? 2 : 1 }, name));
    return element(
      "table",
      {},
      element("thead", {}, element("tr", {}, element("th", { className: "words" }, words.term), ...headings)),
      element("tbody", {}, ...all.map(line)),
      element("tfoot", {}, line(total)),
    );
  }

  const inputs = model.fields.map(control);
  const hints = model.fields.map(() => element("small", {}));
  const labels = model.fields.map((field, at) =>
    element("label", {}, element("span", {}, ...breakable(field.name)), inputs[at], hints[at]),
  );
  const form = element("div", { className: "calc-form" }, ...labels);
  const cards = element("dl", { className: "cards", ariaLive: "polite" });
  const details = element("div", { className: "calc-details scroll" });

  function update() {
    const given = model.fields.map((field, at) => read(field, inputs[at]));
    model.fields.forEach((field, at) => {
      const problem = complaint(field, given[at]);
      hints[at].textContent = [problem, field.hint].filter(Boolean).join(" · ");
      hints[at].className = problem ? "calc-problem" : "";
    });
    const values = evaluate(given);
    cards.replaceChildren(...model.cards.map((output) => card(output, values)));
    const faults = model.rows.filter((row) => Number.isNaN(values[row.nodes[0]])).map((row) => row.name);
    const reason = words.unscored + faults.slice(0, MOST_FAULTS).join(model.separator);
    const refusal = element("p", { className: "verdict warning" }, reason);
    details.replaceChildren(faults.length ? refusal : contributions(values));
  }

  form.addEventListener("input", update);
  root.append(cards, element("div", { className: "calc-body" }, form, details));
  update();
})();

// Scores the case in the form. The model arrives as JSON: a list of nodes, each after its operands.
(() => {
  "use strict";
  const root = document.currentScript.parentElement;
  const model = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
  const { words } = model;
  const MOST_NAMED = 5;
  // These four are as in model/scoring/reasons.py.
  const NEGLIGIBLE = 1e-9;
  const TIMES = 2;
  const MOST_TIMES = 1e6;
  const DIGITS = 7;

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
    const blank = field.blank ?? (field.optional ? words.missing : "");
    if (!field.options) return element("input", { type: field.type ?? "text", step: "any", placeholder: blank });
    const options = [["", blank || words.choose], ...field.options];
    return element("select", {}, ...options.map(([value, name]) => element("option", { value }, name)));
  }

  // With a decimal point and nothing between thousands. Among decimal commas, 1.200 may be either, so it is left unreadable.
  function plainDigits(field, text) {
    if (!field.comma) return /^[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d*)?$/.test(text) ? text.replace(/[,' ]/g, "") : text;
    if (!/^[-+]?[1-9]\d{0,2}([.' ]\d{3})+(,\d*)?$/.test(text)) return text.replace(",", ".");
    return !field.grouped && /^[-+]?\d+\.\d+$/.test(text) ? "" : text.replace(/[.' ]/g, "").replace(",", ".");
  }

  // NaN for a blank, and infinity for what cannot be read.
  function read(field, input) {
    if (field.options) return input.value ? Number(input.value) : NaN;
    const text = input.value.normalize("NFKC").replaceAll("−", "-").trim();
    if (input.validity.badInput) return Infinity;
    if (!text) return NaN;
    const code = field.codes?.find(([name]) => name === text.replaceAll(" ", ""));
    if (code) return code[1];
    if (field.type) return Date.parse(field.type === "date" ? text : `${text}Z`) / 1000;
    const digits = plainDigits(field, text.replace(field.unit?.normalize("NFKC") ?? "", "").trim());
    if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(digits)) return Infinity;
    return Number(digits) / (field.fraction && text.includes("%") ? 100 : 1);
  }

  function complaint(field, value) {
    if (field.options || Number.isNaN(value)) return "";
    if (!Number.isFinite(value)) return words.unreadable;
    if (field.codes?.some(([, code]) => code === value)) return "";
    if (model.lists[field.unseen]?.includes(value)) return words.new_code;
    if (field.unsigned && value < 0) return words.impossible;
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
    if (!model.inPoints) rows.sort((a, b) => size(b) - size(a));
    // Small contributions should look small, even where there are no others.
    const largest = Math.max(0.5, ...rows.map(size));
    const all = [model.baseline, ...rows];
    const total = { name: model.total, values: model.headings.map((_, at) => sum(all.map((row) => row.values[at]))) };
    const hasBars = model.headings.length === 1 && !model.inPoints;
    const line = (row) => {
      const cells = row.values.map((value) => element("td", {}, figure(value, model.inPoints ? String(value) : withSign(value))));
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

  const { phrases } = model.reasons;
  const fill = (phrase, values) => phrase.replace(/\{(\w+)\}/g, (_, name) => values[name]);

  function valueText(field, value) {
    if (Number.isNaN(value)) return phrases.missing;
    const named = field.options?.find(([number]) => number === value)?.[1];
    if (named) return named;
    if (field.type) return new Date(value * 1000).toISOString().slice(0, 19).replace("T", " ").replace(" 00:00:00", "");
    const code = field.codes?.find(([, number]) => number === value)?.[0];
    return code ?? String(Math.abs(value) < 10 ** (DIGITS - 1) ? Number(value.toPrecision(DIGITS)) : value);
  }

  function subjectOf(places, given) {
    const state = (at) => fill(phrases.value, { column: model.fields[at].name, value: valueText(model.fields[at], given[at]) });
    return places.map(state).join(phrases.with);
  }

  function pushWording(size, subject, outcome) {
    const factor = Math.exp(size);
    const percent = Math.round(100 * Math.abs(factor - 1));
    if (percent === 0) return fill(phrases.slight, { subject, outcome });
    if (factor > MOST_TIMES) return fill(phrases.multiplies_vastly, { subject, outcome });
    if (factor >= TIMES) return fill(phrases.multiplies, { subject, outcome, factor: Number(factor.toPrecision(2)) });
    return fill(size > 0 ? phrases.raises : phrases.lowers, { subject, outcome, percent: size > 0 ? percent : Math.min(percent, 99) });
  }

  // The terms that push towards the decision or, among ordered classes, away from the average case.
  function pushes(values, given) {
    const { toward, mixing, outcomes, terms } = model.reasons;
    const decision = values[model.cards.find((output) => output.labels).node];
    const outcome = toward === "class" ? decision : 0;
    const isDown = toward === "total" ? sum(model.rows.map((row) => values[row.nodes[0]])) < 0 : toward === "event" && decision === 0;
    return terms.map((term) => {
      const size = sum(term.nodes.map((at, equation) => mixing[outcome][equation] * values[at]));
      return { weight: isDown ? -size : size, text: pushWording(size, subjectOf(term.fields, given), outcomes[outcome]) };
    });
  }

  function pointsLost(values, given) {
    return model.reasons.groups.map((group) => {
      const points = group.best - sum(group.nodes.map((at) => values[at]));
      const subject = group.wording || subjectOf(group.fields, given);
      return { weight: points, text: fill(points === 1 ? phrases.point_lost : phrases.points_lost, { subject, points }) };
    });
  }

  function reasons(values, given) {
    const found = (model.inPoints ? pointsLost : pushes)(values, given).filter(({ weight }) => weight > NEGLIGIBLE);
    const items = found.sort((a, b) => b.weight - a.weight).map(({ text }) => element("li", {}, text));
    const list = items.length ? element("ol", {}, ...items.slice(0, model.reasons.count)) : element("p", {}, words.no_reasons);
    return [element("h3", {}, words.reasons), list];
  }

  const inputs = model.fields.map(control);
  const hints = model.fields.map(() => element("small", {}));
  const labels = model.fields.map((field, at) =>
    element("label", {}, element("span", {}, ...breakable(field.name)), inputs[at], hints[at]),
  );
  const clear = element("button", { type: "button" }, words.clear);
  const form = element("div", { className: "calc-form" }, ...labels, element("p", {}, clear));
  const cards = element("dl", { className: "cards" });
  const status = element("p", {});
  const result = element("div", { className: "calc-result", ariaLive: "polite" }, cards, status);
  const worded = element("div", { className: "calc-reasons" });
  const sums = element("div", { className: "scroll" });
  const notes = model.notes.map((note) => element("p", { className: "aside" }, note));
  const arithmetic = element("details", {}, element("summary", {}, words.arithmetic), sums, ...notes);

  const listed = (names) => names.slice(0, MOST_NAMED).join(model.separator) + (names.length > MOST_NAMED ? "…" : "");
  const namesWhere = (test) => model.fields.filter(test).map((field) => field.name);

  // Why there is no result yet, if there is none.
  function obstacle(given, problems, values) {
    if (given.length && given.every(Number.isNaN)) return { text: words.begin };
    const unreadable = namesWhere((_, at) => problems[at] === words.unreadable);
    if (unreadable.length) return { text: words.unscored + listed(unreadable), isFault: true };
    const needed = namesWhere((field, at) => !field.optional && Number.isNaN(given[at]));
    if (needed.length) return { text: words.waiting + listed(needed) };
    const failed = model.rows.filter((row) => Number.isNaN(values[row.nodes[0]])).map((row) => row.name);
    return failed.length ? { text: words.unscored + listed(failed), isFault: true } : null;
  }

  function update() {
    const given = model.fields.map((field, at) => read(field, inputs[at]));
    const problems = model.fields.map((field, at) => complaint(field, given[at]));
    model.fields.forEach((field, at) => {
      hints[at].textContent = [problems[at], field.hint].filter(Boolean).join(" · ");
      hints[at].className = problems[at] ? "calc-problem" : "";
    });
    const values = evaluate(given);
    const stop = obstacle(given, problems, values);
    const doubted = stop ? [] : namesWhere((_, at) => problems[at]);
    cards.replaceChildren(...model.cards.map((output) => card(output, stop ? values.map(() => NaN) : values)));
    status.textContent = stop?.text ?? (doubted.length ? words.doubt + listed(doubted) : "");
    result.classList.toggle("calc-doubtful", Boolean(stop?.isFault || doubted.length));
    worded.replaceChildren(...(stop ? [] : reasons(values, given)));
    sums.replaceChildren(...(stop ? [] : [contributions(values)]));
    arithmetic.hidden = Boolean(stop);
  }

  form.addEventListener("input", update);
  clear.addEventListener("click", () => {
    for (const input of inputs) input.value = "";
    update();
  });
  const details = element("div", { className: "calc-details" }, worded, arithmetic);
  root.append(result, element("div", { className: "calc-body" }, form, details));
  update();
})();

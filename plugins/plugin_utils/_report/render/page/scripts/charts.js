// SPDX-License-Identifier: GPL-3.0-or-later
// A host's boots in order, as one small chart for each workload.

// Without it, a difference of 0.1% would fill the chart.
const LEAST_REACH = 0.05;

function profileMark(cohort, profile) {
  const place = Math.max(0, cohort.profiles.indexOf(profile));
  return { colour: `var(--profile-${place % 6})`, symbol: "●◆▲■▼"[place % 5] };
}

function bootChart(cohort, workload, points) {
  const values = points.map((point) => point.value);
  const middle = (Math.min(...values) + Math.max(...values)) / 2;
  const reach = Math.max(Math.max(...values) - middle, LEAST_REACH * middle);
  const [low, high] = [middle - reach, middle + reach];
  const x = (place) => 58 + (points.length > 1 ? (place * 150) / (points.length - 1) : 75);
  const y = (value) => 62 - (52 * (value - low)) / (high - low);
  const labelEvery = Math.ceil(points.length / 12);
  const marks = points.flatMap((point, place) => {
    const { colour, symbol } = profileMark(cohort, point.profile);
    const centred = { x: x(place), "text-anchor": "middle" };
    const title = svg("title", {}, `${cohort.period} ${point.number}, ${point.profile}: ${quantity(point.value)}`);
    return [
      svg("text", { ...centred, y: y(point.value) + 4, style: `fill:${colour};font-size:13px` }, symbol, title),
      svg("text", { ...centred, y: 82 }, place % labelEvery ? "" : String(point.number)),
    ];
  });
  const label = (height, text) => svg("text", { x: 46, y: height, "text-anchor": "end" }, text);
  return svg(
    "svg",
    { viewBox: "0 0 220 86", role: "img", "aria-label": `${workload}, ${cohort.period} by ${cohort.period}` },
    ...[low, high].map((value) => label(y(value) + 3, quantity(value))),
    label(82, cohort.period),
    svg("polyline", { points: points.map((point, place) => `${x(place)},${y(point.value)}`).join(" ") }),
    ...marks,
  );
}

function resultText(result, points) {
  const interval = result.interval && `95% interval ${result.interval}`;
  const parts = [fromTo(result, result.workload, points), result.change, interval, result.verdict];
  return `${result.contrast}: ${parts.filter(Boolean).join(", ")}`;
}

function cohortCharts(cohort, series, results) {
  const legend = cohort.profiles.map((profile) => {
    const { colour, symbol } = profileMark(cohort, profile);
    return html("span", {}, html("span", { style: `color:${colour}` }, symbol), ` ${profile}`);
  });
  const charts = [...series].map(([workload, points]) => {
    const [unit, better] = cohort.units.get(workload) ?? [];
    const scale = [unit, better && `${better} is better`].filter(Boolean).join(", ");
    const lines = results.filter((one) => one.workload === workload).map((one) => small(resultText(one, points)));
    const caption = html("figcaption", {}, workload, small(scale));
    return html("figure", {}, caption, bootChart(cohort, workload, points), ...lines);
  });
  const overall = results.filter((result) => !series.has(result.workload));
  return [
    html("p", { class: "legend" }, ...legend, ...cohort.traits.map((trait) => html("b", {}, trait))),
    ...overall.map((result) => html("p", {}, `${result.subject}; ${resultText(result)}`)),
    html("div", { class: "charts" }, ...charts),
  ];
}

function hostCharts(host) {
  const results = resultsOf(host);
  const ofCohort = (cohort) => results.filter((result) => result.cohort === cohort);
  return [...seriesOf(host)].flatMap(([cohort, series]) => cohortCharts(cohort, series, ofCohort(cohort)));
}


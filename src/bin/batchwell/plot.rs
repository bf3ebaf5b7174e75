//! The plot of a sweep, as SVG. It holds only numbers, never a user's text.

use serde::{Deserialize, Serialize};

/// What was measured at one thread count.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    pub threads: usize,
    pub samples_per_second: f64,
    pub peak_rss_bytes: u64,
}

const PANEL: (f64, f64) = (300.0, 200.0);

pub fn svg(points: &[Point], recommended: usize) -> String {
    let speed =
        panel(80.0, "samples a second", points, recommended, |point| point.samples_per_second);
    let memory = panel(470.0, "peak memory (MB)", points, recommended, |point| {
        point.peak_rss_bytes as f64 / 1e6
    });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='800' height='300' font-family='sans-serif' font-size='12' text-anchor='middle'>\n\
         <rect width='800' height='300' fill='white'/>\n{speed}{memory}</svg>\n"
    )
}

/// Threads go by doublings, and values start from zero.
fn panel(
    left: f64,
    title: &str,
    points: &[Point],
    recommended: usize,
    value: impl Fn(&Point) -> f64,
) -> String {
    let (width, height) = PANEL;
    let highest = points.iter().map(&value).fold(1.0, f64::max);
    let unit = 10f64.powf((highest / 4.0).log10().floor()).max(1.0);
    let step = (highest / 4.0 / unit).ceil() * unit;
    let doublings = points.last().map_or(1.0, |last| (last.threads as f64).log2().max(1.0));
    let place = |point: &Point| {
        (
            (point.threads as f64).log2() / doublings * width,
            height * (1.0 - value(point) / (4.0 * step)),
        )
    };
    let mut parts = vec![format!(
        "<g transform='translate({left} 45)'><text x='{}' y='-18' font-size='14'>{title}</text>",
        width / 2.0
    )];
    parts.extend((0..=4).map(|tick| {
        let (y, label) = (height * (1.0 - f64::from(tick) / 4.0), step * f64::from(tick));
        format!("<path d='M0 {y}h{width}' stroke='#ddd'/><text x='-10' y='{}' text-anchor='end'>{label:.0}</text>", y + 4.0)
    }));
    let line: Vec<_> = points.iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    parts.push(format!(
        "<polyline points='{}' fill='none' stroke='#1f77b4' stroke-width='2'/>",
        line.join(" ")
    ));
    parts.extend(points.iter().map(|point| {
        let ((x, y), color) = (place(point), if point.threads == recommended { "#d62728" } else { "#1f77b4" });
        format!("<circle cx='{x:.1}' cy='{y:.1}' r='4' fill='{color}'/><text x='{x:.1}' y='{}'>{}</text>", height + 18.0, point.threads)
    }));
    parts.push(format!(
        "<text x='{}' y='{}'>threads (red: recommended)</text></g>\n",
        width / 2.0,
        height + 38.0
    ));
    parts.join("\n")
}

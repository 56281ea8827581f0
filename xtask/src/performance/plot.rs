//! One dot for each row, on a line for its group.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use super::log::{Log, Row};

/// The speed-ups at the ends of the axis, as powers of two. Dots beyond them are drawn there.
const ENDS: [f64; 2] = [-4.0, 6.0];

fn class(row: &Row) -> usize {
    if row.is_slower() { 2 } else { row.is_missed().into() }
}

pub fn draw(path: &Path, log: &Log) -> Result<()> {
    let classes = [
        ("within 10%, or faster", RGBColor(0, 114, 178)),
        ("short of its target", RGBColor(230, 159, 0)),
        ("over 10% slower", RGBColor(200, 30, 30)),
    ];
    let (groups, card) = (log.groups(), log.card());
    let (lines, font) = (groups.len() as f64, ("sans-serif", 16));
    let area = SVGBackend::new(path, (860, 130 + 26 * groups.len() as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(format!("Every benchmark's speed-up over its peer. The GPU is an {card}"), ("sans-serif", 20))
        .margin(14)
        .x_label_area_size(40)
        .y_label_area_size(110)
        .build_cartesian_2d(ENDS[0] - 0.2..ENDS[1] + 0.2, -0.6..lines - 0.4)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(228, 228, 228))
        .label_style(font)
        .x_labels(12)
        .x_label_formatter(&|&power| {
            if power < 0.0 { format!("1/{}", (-power).exp2()) } else { power.exp2().to_string() }
        })
        .x_desc("The peer's time over ours. Dots past an end are drawn at it")
        .y_labels(groups.len() + 1)
        .y_label_formatter(&|&line| {
            groups
                .iter()
                .rev()
                .nth(line as usize)
                .filter(|_| line.fract() == 0.0)
                .map_or_else(String::new, |group| group.to_string())
        })
        .draw()?;
    chart.draw_series([PathElement::new([(0.0, -0.6), (0.0, lines - 0.4)], BLACK)])?;
    for (index, (label, colour)) in classes.into_iter().enumerate() {
        let rows = log.rows.iter().enumerate().filter(|(_, row)| class(row) == index);
        let dot = |(number, row): (usize, &Row)| {
            let line = groups.iter().rev().position(|group| *group == row.group).unwrap_or(0) as f64;
            // Neighbouring rows are often alike, and would hide one another.
            let lift = (number % 5) as f64 * 0.12 - 0.24;
            Circle::new((row.speed_up.log2().clamp(ENDS[0], ENDS[1]), line + lift), 3, colour.mix(0.7).filled())
        };
        let label = format!("{label}: {}", rows.clone().count());
        chart
            .draw_series(rows.map(dot))?
            .label(label)
            .legend(move |(x, y)| Circle::new((x + 10, y), 4, colour.filled()));
    }
    let corner = SeriesLabelPosition::UpperLeft;
    chart
        .configure_series_labels()
        .position(corner)
        .background_style(WHITE)
        .border_style(BLACK)
        .label_font(font)
        .draw()?;
    Ok(area.present()?)
}

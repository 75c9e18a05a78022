//! A bar chart of speed ratios, as SVG.

const WIDTH: f64 = 760.0;
const LABEL_WIDTH: f64 = 330.0;
const LONGEST_BAR: f64 = 370.0;
const TOP: f64 = 44.0;
const ROW_HEIGHT: f64 = 20.0;

pub fn svg(ratios: &[(String, f64)]) -> String {
    let pixels_per_unit = LONGEST_BAR / ratios.iter().map(|row| row.1).fold(1.0, f64::max);
    let bottom = TOP + ROW_HEIGHT * ratios.len() as f64;
    let height = bottom + 28.0;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="24" font-size="15" font-weight="bold">Speed of stackbloom, as a multiple of the peer's</text>
"#
    );
    for (row, (name, ratio)) in ratios.iter().enumerate() {
        let (y, length) = (TOP + ROW_HEIGHT * row as f64, ratio * pixels_per_unit);
        let (baseline, end) = (y + 12.0, LABEL_WIDTH + length.max(pixels_per_unit));
        svg += &format!(
            r#"<text x="{LABEL_WIDTH}" dx="-8" y="{baseline}" text-anchor="end">{name}</text>
<rect x="{LABEL_WIDTH}" y="{y}" width="{length:.1}" height="15" fill="steelblue"/>
<text x="{end:.1}" dx="6" y="{baseline}">{ratio:.1}×</text>
"#
        );
    }
    let level = LABEL_WIDTH + pixels_per_unit;
    svg + &format!(
        r#"<path d="M{level:.1} {TOP}V{bottom}" stroke="black" stroke-dasharray="3 3"/>
<text x="{level:.1}" y="{bottom}" dy="14" text-anchor="middle">peer</text>
</svg>
"#
    )
}

//! The warnings about target leakage.

use crate::random::{Rng, Stream};
use crate::sources::audit::detect_target_leaks;
use crate::test_support::loading::{assert_warned, load_content};

/// The audit of 300 rows, one in `odds` of class 1, with a noise column and a column `name` whose cells `format_cell` gives.
fn audit_column(
    name: &str,
    odds: usize,
    keys: &str,
    format_cell: impl Fn(usize, bool, &mut Rng) -> String,
) -> Vec<String> {
    let mut rng = Stream::new(5).to_rng();
    let format_line = |row: usize| {
        let class = rng.next_below(odds) == 0;
        format!("{},{},{}\n", rng.next_normal(), format_cell(row, class, &mut rng), u8::from(class))
    };
    detect_target_leaks(
        &load_content(format!("noise,{name},y\n{}", (0..300).map(format_line).collect::<String>()), keys).data,
    )
}

#[test]
fn a_column_that_reveals_the_target_is_named() {
    let leak = "possible leak in column `z`";
    assert_warned(&audit_column("z", 2, "", |_, class, _| format!("is {class}")), leak);
    assert_warned(&audit_column("z", 2, "", |row, class, _| u8::from(class != (row == 7)).to_string()), leak);
    assert_warned(
        &audit_column("z", 10, "", |_, class, rng| (rng.next_uniform() + f64::from(class)).to_string()),
        leak,
    );
    assert_warned(
        &audit_column("z", 2, "", |_, class, rng| if class { rng.next_normal().to_string() } else { "NA".into() }),
        leak,
    );
    let sparse: String =
        (0..40).map(|row| format!("{} 1:{}{}\n", row % 2, row / 2 + 1, [" 7:1", ""][row % 2])).collect();
    assert_warned(&detect_target_leaks(&load_content(sparse, "").data), "possible leak in column `x7`");
}

#[test]
fn legitimate_columns_cause_no_warning() {
    assert_eq!(audit_column("income", 2, "", |_, _, rng| rng.next_below(100_000).to_string()), [""; 0]);
    assert_eq!(
        audit_column("strong", 2, "", |_, class, rng| (rng.next_normal() + 3.0 * f64::from(class)).to_string()),
        [""; 0]
    );
    assert_eq!(audit_column("valid", 20, "", |_, _, rng| format!("level{}", rng.next_below(30))), [""; 0]);
    assert_eq!(audit_column("who", 2, "drop: who", |row, _, _| format!("p{row}")), [""; 0]);
}

#[test]
fn a_column_that_reveals_one_class_and_a_pair_that_reveals_the_target_are_named() {
    let mut rng = Stream::new(1).to_rng();
    let mut complaints = String::from("complaint,noise,mood\n");
    let mut treatments = String::from("strain,drug,noise,arm\n");
    for row in 0..120 {
        complaints +=
            &format!("{},{},{}\n", ["rude", "", ""][row % 3], rng.next_normal(), ["angry", "calm", "glad"][row % 3]);
        treatments += &format!("s{0},d{1},{2},{0}-{1}\n", row % 2, row / 2 % 2, rng.next_normal());
    }
    assert_warned(
        &detect_target_leaks(&load_content(complaints, "").data),
        "column `complaint`: alone it reveals class `angry`",
    );
    assert_warned(
        &detect_target_leaks(&load_content(treatments, "").data),
        "columns `strain`, `drug`: together they reveal the target",
    );
}

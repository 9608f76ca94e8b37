//! Which rules meet which.

use callsmith_rules::meets;

use crate::list;

fn all_met(learned: &str, expected: &str) -> bool {
    list(expected)
        .iter()
        .all(|rule| meets(&list(learned), rule))
}

#[test]
fn equivalent_spellings_meet_each_other() {
    let groups: &[&[&str]] = &[
        &[
            "@[$2] = $len($0); @[$2] = $len($1)",
            "@[$2] = $len($0); @[$1] = $arr_len($len($0))",
            "@[$2] = $len($1); @[$0][&] = $arr_len($len(1))",
        ],
        &["@[$0] = $lt(9)", "@[$0] = $range(0, 9)"],
        &[
            "@[$0] = $arr_len(4)",
            "@[$0][&] = $len_factors(4)",
            "@[$0] = $len_factors(2, 2)",
        ],
        &[
            "@[$0][&.n] = $len([$0][&.p])",
            "@[$0][&.$0.n] = $len([$0][&.$0.p.&])",
        ],
        &[
            "@[$0] = $len_factors($1, $2)",
            "@[$0] = $len_factors($len($2), $len(1))",
        ],
        &[
            "@[$1] = $len($0)",
            "@[$0] = $len_factors($1)",
            "@[$0] = $len_factors(1, $len($1))",
        ],
        &["@[$1] = $lt($len($0))", "@[$0] = $len_factors(0..$len($1))"],
        &[
            "@[$0] = $len_factors(3, 0..$len($1))",
            "@[$0] = $len_factors(0..$1, 3)",
        ],
        &[
            "@[$0] = $cast_from(*mut i8)",
            "@[$0] = $cast_from(*const u8)",
            "@[$0] = $cast_from(char *)",
        ],
        &["S[n] = $len(p)", "S[n] = $len([$0][p])"],
        &["@[*] <- g", "@[-] <- g"],
    ];
    for group in groups {
        for learned in *group {
            for expected in *group {
                assert!(
                    all_met(learned, expected),
                    "{learned} should meet {expected}"
                );
            }
        }
    }
}

#[test]
fn stronger_and_unrelated_rules_do_not_meet() {
    for (one, other) in [
        ("@[$2] = $len($0)", "@[$2] = $len($1)"),
        ("@[$1] = $len($0)", "@[$1] = $lt($len($0))"),
        ("@[$1] = $len($0)", "g[$1] = $len($0)"),
        ("@[$0] = $arr_len(5)", "@[$0] = $arr_len(4)"),
        ("@[$0] = $arr_len(4)", "@[$0] = $non_null"),
        ("@[$0] = $need_init", "@[$0] = $non_null"),
        ("@[$0] = $range(1, 4096)", "@[$0] = $range(0, 4096)"),
        ("@[$0] = $range(1, 4096)", "@[$0] = $non_zero"),
        ("@[$0] = $non_null", "@[$0][&.$0] = $non_null"),
        (
            "@[$0] = $len_factors(3, $1)",
            "@[$0] = $len_factors(3, 0..$1)",
        ),
        ("@[$0] = $len_factors(2, $1)", "@[$1] = $len($0)"),
        (
            "@[$0] = $cast_from(*mut i8)",
            "@[$0] = $cast_from(*mut i32)",
        ),
        (
            "@[$0] = $arr_len(4); @[$1] = $arr_len(4)",
            "@[$1] = $arr_len($len($0))",
        ),
        (
            "@[$2] = $len($0); @[$3] = $len($1)",
            "@[$1] = $arr_len($len($0))",
        ),
        ("@[$0] <- g", "@[$0] <- g ?"),
    ] {
        assert!(!all_met(one, other), "{one} must not meet {other}");
        assert!(!all_met(other, one), "{other} must not meet {one}");
    }
}

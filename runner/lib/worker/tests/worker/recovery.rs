//! Faults that the sanitized build survives, where that is asked for.

use callsmith_core::fault::Kind;
use callsmith_worker::{Crash, Flavor};

use crate::Library;

const SHARED: &str = "char table[8]; volatile int eight = 8, zero;";
const PROCESS: &str = r#"printf("%ld", (long)getpid());"#;
const FAULTS: [&str; 19] = [
    "char *block = malloc(8); block[eight] = 1;",
    "char *block = malloc(5); zero = block[eight - 3];",
    "long *block = malloc(12); zero = block[eight - 7];",
    "int *block = malloc(8); zero = block[-1];",
    "int *block = malloc(8); free(block); *block = 1;",
    "char *block = malloc(4); memcpy(block, table, eight);",
    "char *block = malloc(8); free(block); memmove(table, block, eight);",
    "char *block = malloc(7); memset(block, 0, eight);",
    "char *block = malloc(8); memcpy(table, block + 64, eight);",
    "char *block = malloc(8); memcpy(table, block, -(size_t)eight);",
    "char room[4]; memcpy(room, table, eight);",
    "char room[8], *start = room; start[eight] = 1;",
    "char *start = table; zero = start[eight];",
    "char room[64] = {0}; *(int *)(long)zero = room[eight];",
    "zero = strlen((char *)(long)zero);",
    "zero = !strchr((char *)(long)zero, eight);",
    "char *block = malloc(8); memset(block, 1, 8); zero = strlen(block);",
    "char *block = malloc(8); memset(block, 1, 8); zero = !strchr(block, eight);",
    "char *block = malloc(2), text[] = \"abc\"; strcpy(block, text);",
];

#[test]
fn a_survived_fault_is_the_one_that_asan_reports() {
    // This would fault on any red zone that an abandoned frame had left behind.
    let deep = "char room[4096]; memset(room, 1, sizeof room);";
    let mut library = Library::new(
        Flavor::Sanitized,
        SHARED,
        &[&[PROCESS, deep], &FAULTS[..]].concat(),
    );
    let facts = |crash: &Crash| {
        let block = crash.block.map(|block| {
            (
                block.size,
                block.freed,
                crash.address.wrapping_sub(block.address),
            )
        });
        (crash.kind, crash.site(), crash.write, crash.outside, block)
    };
    for (function, body) in (2..).zip(FAULTS) {
        let [reported, survived] = [false, true].map(|recover| {
            library.mode.recover = recover;
            let (process, outcome) = (library.passes(0), library.run(function));
            assert_eq!(library.passes(0) == process, recover, "{body}");
            library.passes(1);
            facts(outcome.crash().expect(body))
        });
        assert_eq!(survived, reported, "{body}");
    }
}

#[test]
fn a_comparison_is_stopped_only_if_it_reads_too_far() {
    let compare = |text: &str| {
        format!(
            r#"char *block = malloc(2); memcpy(block, "ab", 2); zero = strcmp(block, "{text}"); free(block);"#
        )
    };
    let bodies = [PROCESS, &compare("axe"), &compare("abc")];
    let mut library = Library::new(Flavor::Sanitized, SHARED, &bodies);
    library.mode.recover = true;
    let process = library.passes(0);
    library.passes(1);
    let kind = library.run(2).crash().map(|crash| crash.kind);
    assert_eq!(kind, Some(Kind::HeapBufferOverflow));
    assert_eq!(library.passes(0), process);
}

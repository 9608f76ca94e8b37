//! Builds what a worker loads: a library's objects, its call stubs and the glue, linked together.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use callsmith_core::Result;
use callsmith_core::build::{self, Builder, Language, Object, Output, Unit};

use crate::inside::STAND_INS;

const GLUE_FILES: &str = concat!(
    include_str!("../glue/probes.h"),
    include_str!("../glue/abi.h"),
    include_str!("../glue/prelude.c"),
    include_str!("../glue/screens.c"),
    include_str!("../glue/compare.c"),
    include_str!("../glue/heap.c"),
    include_str!("../glue/operators.c"),
    include_str!("../glue/probes.c"),
    include_str!("../glue/unset.c"),
    // The rest is seldom called, and optimising it would take as long as a small library does.
    "#pragma clang optimize off\n",
    include_str!("../glue/paths.c"),
    include_str!("../glue/files.c"),
    include_str!("../glue/process.c"),
    include_str!("../glue/sockets.c"),
    include_str!("../glue/wide_copy.c"),
    include_str!("../glue/wide_print.c"),
    include_str!("../glue/world.c"),
);

static GLUE: LazyLock<String> = LazyLock::new(|| {
    let jumps = STAND_INS.iter().enumerate();
    let jumps: String =
        (jumps.map(|(index, name)| format!("FORWARDS({name}, {index})\n"))).collect();
    [GLUE_FILES, &jumps].concat()
});

/// C source that gives any program the glue's checks on the copying of wide strings.
pub const WIDE_STRING_CHECKS: &str = concat!(
    "#include <string.h>\n#include <wchar.h>\n#define WRAP(name, result, parameters) result name parameters\n",
    include_str!("../glue/wide_copy.c"),
);

const OWN_TMP: &str = concat!(
    include_str!("../glue/prelude.c"),
    include_str!("../glue/paths.c"),
    include_str!("../glue/own_tmp.c"),
);

const WRAPPING_MACROS: [&str; 7] = [
    "WRAP(",
    "SCREENS(",
    "ALSO(",
    "SPOILS(",
    "TIMES(",
    "FORWARDS(",
    "TAKES_PATHS(",
];

/// The linker's flag that sends the calls in `objects` to the wrappers in `glue`, and to `more`.
fn redirections(glue: &str, more: &[&str], objects: &[&Object]) -> Result<String> {
    let mut defined = BTreeSet::new();
    for object in objects {
        defined.append(&mut build::defined_symbols(&object.path)?);
    }
    // Skips what precedes each macro's definition, and the definition itself.
    let uses = (WRAPPING_MACROS.iter()).flat_map(|word| glue.split(word).skip(2));
    let names = uses.filter_map(|text| text.split([',', ')']).next());
    // A library may have a `remove` or `getline` of its own, which means something else.
    let words = names
        .chain(more.iter().copied())
        .map(|name| match defined.contains(name) {
            true => format!(",--defsym=__real_{name}={name}"),
            false => format!(",--wrap={name}"),
        });
    Ok(format!("-Wl{}", words.collect::<String>()))
}

fn compile_glue(builder: &Builder, name: &str, source: &str) -> Result<Object> {
    let own = ["-O1", "-D_GNU_SOURCE", "-fno-builtin", "-U_FORTIFY_SOURCE"];
    let flags = Image::SUPPORT_FLAGS.into_iter().chain(own);
    builder.compile(&Unit::new(builder.generated(name, source)?, flags))
}

/// Links a program that is to run confined but outside a worker. The folder that it starts in
/// stands in for `/tmp`, so that temporary files work as they do in a worker.
pub fn link_with_own_tmp(
    builder: &Builder,
    objects: &[Object],
    flags: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<PathBuf> {
    let glue = compile_glue(builder, "callsmith_own_tmp.c", OWN_TMP)?;
    let flags = flags.into_iter().map(|flag| flag.as_ref().to_owned());
    let flags = flags.chain([redirections(
        OWN_TMP,
        &[],
        &objects.iter().collect::<Vec<_>>(),
    )?]);
    builder.link(objects.iter().chain([&glue]), flags, Output::Executable)
}

const EVERY_BUILD: [&str; 5] = [
    "-fPIC",
    "-gline-tables-only",
    "-fno-omit-frame-pointer",
    "-fno-optimize-sibling-calls",
    "-U_FORTIFY_SOURCE",
];

/// `fuzzer-no-link` also keeps the optimiser from merging branches and inlining `strcmp`.
const COVERAGE: [&str; 3] = [
    "-fsanitize=fuzzer-no-link",
    "-fsanitize-coverage=trace-div",
    "-fno-sanitize-coverage=pc-table,stack-depth,indirect-calls",
];

/// An optimiser keeps unset variables in registers, and compares them ahead of time.
const TRACING: [&str; 4] = [
    "-O0",
    "-pg",
    "-mfentry",
    "-fsanitize-coverage=trace-pc,no-prune",
];

/// An optimiser that knows these deletes a block that is only written, with any fault in its use
/// and the branch that leads there. The search would then have no reason to take that branch.
const OPAQUE_ALLOCATIONS: [&str; 6] = [
    "-fno-builtin-malloc",
    "-fno-builtin-calloc",
    "-fno-builtin-realloc",
    "-fno-builtin-strdup",
    "-fno-builtin-strndup",
    "-fno-builtin-free",
];

/// Leaves out the checks that signals already make (`null`), and those that mostly report the
/// caller's own data or harmless idioms (`alignment`, `nonnull-attribute`, `pointer-overflow`).
const SANITIZERS: &str = "-fsanitize=address,array-bounds,builtin,float-cast-overflow,\
                          integer-divide-by-zero,shift,signed-integer-overflow,unreachable,vla-bound";

/// How a library's own sources are instrumented. The caller chooses `-O`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// Coverage and comparisons, for the search.
    Fast,
    /// ASan and UBSan, for verdicts.
    Sanitized,
    /// Both, where one build must do for the search and the verdicts.
    Complete,
    /// Like `Fast`, and fit for [`Worker::find_unset_value`](crate::Worker::find_unset_value).
    /// Its flags must come after any `-O`.
    Traced,
}

impl Flavor {
    pub fn compile_flags(self) -> Vec<&'static str> {
        let mut flags = EVERY_BUILD.to_vec();
        if self != Self::Sanitized {
            flags.extend(COVERAGE);
            flags.extend(OPAQUE_ALLOCATIONS);
        }
        if self == Self::Traced {
            flags.extend(TRACING);
        }
        flags.push(if self.is_sanitized() {
            SANITIZERS
        } else {
            "-fstack-protector-strong"
        });
        flags
    }

    fn is_sanitized(self) -> bool {
        matches!(self, Self::Sanitized | Self::Complete)
    }
}

/// A shared library that a [`Worker`](crate::Worker) can load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub path: PathBuf,
    /// The ASan runtime, if the image needs it.
    pub sanitizer: Option<PathBuf>,
}

impl Image {
    /// The flags for code that is linked in but is not under test, such as call stubs.
    pub const SUPPORT_FLAGS: [&str; 3] = ["-fPIC", "-fno-omit-frame-pointer", "-w"];

    /// Compiles the glue. [`Image::link`] does so too; call this to do it beside other work.
    pub fn glue(builder: &Builder) -> Result<Object> {
        compile_glue(builder, "callsmith_glue.c", &GLUE)
    }

    /// Links `objects`, which must define the tables `callsmith_calls` and `callsmith_functions`.
    pub fn link(
        builder: &Builder,
        flavor: Flavor,
        objects: &[&Object],
        flags: &[String],
    ) -> Result<Self> {
        Self::link_with_glue(builder, flavor, objects, flags, &Self::glue(builder)?)
    }

    /// Like [`Image::link`], for a builder other than the one that compiled the glue.
    pub fn link_with_glue(
        builder: &Builder,
        flavor: Flavor,
        objects: &[&Object],
        flags: &[String],
        glue: &Object,
    ) -> Result<Self> {
        let printers: &[&str] = match flavor {
            Flavor::Traced => &["printf", "fprintf"],
            _ => &[],
        };
        let redirections = redirections(&GLUE, printers, objects)?;
        // Within the image, the C++ library uses the glue too: its blocks are tracked, its streams
        // read the files in memory, and its variables are reset.
        let has_cxx = objects
            .iter()
            .any(|object| object.language == Language::Cxx);
        let flags = flags
            .iter()
            .map(|flag| {
                if flag == "-lstdc++" {
                    "-l:libstdc++.a"
                } else {
                    flag
                }
            })
            .chain(has_cxx.then_some("-static-libstdc++"))
            .chain([
                "-Wl,-Bsymbolic,-z,now",
                &redirections,
                "-lm",
                "-lpthread",
                "-ldl",
                "-lrt",
            ]);
        let path = builder.link(objects.iter().copied().chain([glue]), flags, Output::Shared)?;
        let sanitizer = flavor
            .is_sanitized()
            .then(|| builder.toolchain().asan_runtime());
        Ok(Self {
            path,
            sanitizer: sanitizer.transpose()?,
        })
    }
}

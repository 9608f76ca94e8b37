//! The one build pipeline for code under test, and what it makes: a library that is ready to be
//! fuzzed, with its API, its two builds and the literals in its source.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use callsmith_api::model::{Api, FunctionId, TypeId};
use callsmith_core::build::{Builder, Object, Unit, constants_of};
use callsmith_core::files::folder_of;
use callsmith_core::{Error, Result};
use callsmith_program::Program;
use callsmith_program::stubs::{self, CallbackTable, Frame};
use callsmith_worker::{Batch, Flavor, Image, link_with_own_tmp};
use rustc_hash::FxHashSet;

use crate::literals::Literals;

/// How to build a library.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    pub units: Vec<Unit>,
    /// What C source must include to see the API, and the flags that those headers need.
    pub includes: Vec<PathBuf>,
    pub header_flags: Vec<String>,
    pub link_flags: Vec<String>,
    /// Whether the fast build is optimised. If not, every branch has a counter.
    pub optimise: bool,
}

pub struct Target {
    pub api: Api,
    pub(crate) frames: Vec<Frame>,
    pub(crate) callbacks: CallbackTable,
    /// The functions whose type some pointer of the API points to.
    pub(crate) pointable: Vec<FunctionId>,
    pub(crate) literals: Literals,
    fast: Image,
    sanitized: Arc<OnceLock<Result<Image>>>,
}

impl Recipe {
    /// Newer compilers refuse these old habits unless told otherwise, and warnings fail no build.
    pub const TOLERANT: [&str; 5] = [
        "-Wno-unknown-warning-option",
        "-Wno-error=implicit-function-declaration",
        "-Wno-error=implicit-int",
        "-Wno-error=int-conversion",
        "-Wno-incompatible-pointer-types",
    ];

    /// The flags that instrument code under test.
    pub fn flags(flavor: Flavor, optimise: bool) -> Vec<String> {
        let level: &[&str] = match (optimise, flavor) {
            // Even `-O1` deletes an access whose result is unused before ASan can check it.
            // Experiments compare the edges of two runs.
            (_, Flavor::Sanitized) => &["-O0", "-fsanitize-coverage=inline-8bit-counters"],
            // Faults are told apart by address, so like code on two paths must not be merged.
            (true, Flavor::Fast) => &[
                "-O2",
                "-mllvm",
                "-simplifycfg-sink-common=false",
                "-mllvm",
                "-enable-tail-merge=false",
            ],
            _ => &["-O0", "-fsanitize-coverage=no-prune"],
        };
        let flags = flavor
            .compile_flags()
            .into_iter()
            .chain(level.iter().copied());
        flags.map(str::to_owned).collect()
    }

    /// Compiles each unit with the [flags](Recipe::flags) of `flavor`, followed by `flags`.
    pub fn objects(
        &self,
        builder: &Builder,
        flavor: Flavor,
        flags: &[&str],
    ) -> Vec<Result<Object>> {
        let mut own = Self::flags(flavor, self.optimise);
        own.extend(flags.iter().map(|&flag| flag.to_owned()));
        let mut units = self.units.clone();
        for unit in &mut units {
            unit.flags.extend_from_slice(&own);
        }
        builder.compile_each(&units)
    }

    /// Links sanitized objects into a program of their own.
    pub fn link_program(
        builder: &Builder,
        objects: &[Object],
        flags: &[String],
    ) -> Result<PathBuf> {
        // The shared runtime links many times faster than the static one.
        let runtime = builder.toolchain().asan_runtime()?;
        let search = format!("-Wl,-rpath,{}", folder_of(&runtime).display());
        let own = ["-fsanitize=address", "-shared-libasan", &search];
        let flags =
            (flags.iter().map(String::as_str))
                .chain(own)
                .chain(["-lm", "-lpthread", "-ldl"]);
        link_with_own_tmp(builder, objects, flags)
    }

    /// Links the library's [objects](Recipe::objects) with its call stubs and the glue.
    pub fn image(
        &self,
        builder: &Builder,
        api: &Api,
        flavor: Flavor,
        flags: &[&str],
    ) -> Result<Image> {
        let stubs = Unit::new(
            builder.generated("callsmith_stubs.c", stubs::source(api, &self.includes))?,
            self.header_flags
                .iter()
                .map(String::as_str)
                .chain(Image::SUPPORT_FLAGS),
        );
        let (objects, (stubs, glue)) = rayon::join(
            || self.objects(builder, flavor, flags),
            || rayon::join(|| builder.compile(&stubs), || Image::glue(builder)),
        );
        // The first error in order, so that the user's own comes before one in the stubs.
        let objects: Vec<Object> = objects.into_iter().chain([stubs]).collect::<Result<_>>()?;
        glue?;
        Image::link(
            builder,
            flavor,
            &objects.iter().collect::<Vec<_>>(),
            &self.link_flags,
        )
    }
}

impl Target {
    /// Returns once the fast build is ready. The sanitized one follows in the background.
    pub fn build(builder: &Builder, api: Api, recipe: &Recipe) -> Result<Self> {
        let fast = || recipe.image(builder, &api, Flavor::Fast, &[]);
        let (fast, literals) = rayon::join(fast, || {
            Literals::of(&api, recipe.units.iter().map(Unit::path))
        });
        let fast = fast?;
        let literals = literals.with_names_in(&constants_of(&fast.path)?);
        let target = Self::assemble(api, fast, literals);
        let (builder, api, recipe, slot) = (
            builder.clone(),
            target.api.clone(),
            recipe.clone(),
            Arc::clone(&target.sanitized),
        );
        let finish = move || drop(slot.set(recipe.image(&builder, &api, Flavor::Sanitized, &[])));
        std::thread::Builder::new()
            .spawn(finish)
            .map_err(Error::tool)?;
        Ok(target)
    }

    /// A target from images that the caller built. One of [`Flavor::Complete`] can be both.
    /// `sources` are searched for literals.
    pub fn from_images(
        api: Api,
        fast: Image,
        sanitized: Image,
        sources: impl IntoIterator<Item = PathBuf>,
    ) -> Self {
        let literals = Literals::of(&api, sources);
        let target = Self::assemble(api, fast, literals);
        target.sanitized.get_or_init(|| Ok(sanitized));
        target
    }

    /// Adds `program` to a batch of the caller's, unless it is too large to run.
    pub fn lower(&self, program: &Program, batch: &mut Batch) -> bool {
        crate::lower::lower(self, program, batch, &mut Default::default())
    }

    fn assemble(api: Api, fast: Image, literals: Literals) -> Self {
        let frames = api
            .functions
            .iter()
            .map(|function| Frame::of(&api, &function.signature))
            .collect();
        let types = (0..api.types.len() as u32).map(TypeId);
        let targets: FxHashSet<TypeId> = types.filter_map(|ty| api.target(ty)).collect();
        Self {
            pointable: api
                .function_ids()
                .filter(|&function| targets.contains(&api[function].ty))
                .collect(),
            frames,
            callbacks: CallbackTable::of(&api),
            literals,
            api,
            fast,
            sanitized: Arc::default(),
        }
    }

    pub fn fast(&self) -> &Image {
        &self.fast
    }

    /// Waits for the build, if it is still under way.
    pub fn sanitized(&self) -> Result<&Image> {
        self.sanitized.wait().as_ref().map_err(Error::clone)
    }
}

impl Drop for Target {
    /// Leaves no compiler running, and no half-filled cache.
    fn drop(&mut self) {
        self.sanitized.wait();
    }
}

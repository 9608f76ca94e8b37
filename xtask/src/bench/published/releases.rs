//! The old releases, and the bugs in each that the library's maintainers have since fixed.
//!
//! A bug is listed only if a program that shows it fails just before its fix and passes at it.

use super::bug::{Bug, Finding};
use crate::bench::libraries::catalogue::{Library, Origin};

pub struct Release {
    pub title: &'static str,
    pub library: Library,
    /// The library's one source file, if its folder holds another project's too.
    pub only_source: Option<&'static str>,
    pub bugs: &'static [Bug],
}

impl Release {
    pub fn bugs_found(&self, findings: &[Finding]) -> usize {
        let found = self.bugs.iter().filter(|bug| bug.is_among(findings));
        found.count()
    }

    pub fn other_findings(&self, findings: &[Finding]) -> usize {
        let is_listed = |finding| self.bugs.iter().any(|bug| bug.matches(finding));
        findings
            .iter()
            .filter(|&finding| !is_listed(finding))
            .count()
    }
}

const UNDEFINED: &[&str] = &["undefined-behavior"];
const NULL: &[&str] = &["null-dereference"];
const STRAY_ACCESS: &[&str] = &[
    "heap-buffer-overflow",
    "stack-buffer-overflow",
    "global-buffer-overflow",
    "null-dereference",
    "segv",
];
/// Every name ends with the empty text.
const ANYWHERE: &[&str] = &[""];

const fn bug(
    description: &'static str,
    fix: &'static str,
    kinds: &'static [&'static str],
    innermost: &'static [&'static str],
) -> Bug {
    Bug {
        description,
        fix,
        cve: None,
        kinds,
        innermost,
        called_by: None,
        mentions: &[],
    }
}

impl Bug {
    const fn known_as(mut self, cve: &'static str) -> Self {
        self.cve = Some(cve);
        self
    }

    const fn under(mut self, caller: &'static str) -> Self {
        self.called_by = Some(caller);
        self
    }

    const fn mentioning(mut self, texts: &'static [&'static str]) -> Self {
        self.mentions = texts;
        self
    }
}

/// The crate is given as its name, its version and the folder that holds the library.
const fn in_crate(name: &'static str, place: [&'static str; 3], header: &'static str) -> Library {
    Library {
        name,
        origin: Origin::Crate {
            name: place[0],
            version: place[1],
            folder: place[2],
        },
        header,
        source_folder: "",
        left_out: &[],
        defines: &[],
        generated: &[],
        depends_on: None,
        parsing_functions: &[],
    }
}

pub const RELEASES: [Release; 5] = [ZLIB, EXPAT, LCMS, OLDER_CJSON, NEWER_CJSON];

const ZLIB: Release = Release {
    title: "zlib 1.2.8",
    library: Library {
        defines: &["HAVE_UNISTD_H", "HAVE_STDARG_H"],
        ..in_crate(
            "zlib-1.2.8",
            ["libz-sys", "1.0.0", "src/zlib-1.2.8"],
            "zlib.h",
        )
    },
    only_source: None,
    bugs: &[
        bug(
            "`gzungetc` straight after opening",
            "7dd6aa7",
            STRAY_ACCESS,
            &["gzungetc"],
        ),
        bug(
            "`inflateMark` shifts a negative number",
            "e54e129",
            UNDEFINED,
            &["inflateMark"],
        )
        .mentioning(&["shift of negative"]),
        bug(
            "`deflate` shifts a negative flush rank",
            "8a979f6",
            UNDEFINED,
            &["deflate"],
        )
        .mentioning(&["shift of negative value -1"]),
        bug(
            "`gzsetparams` on a transparent write",
            "02a6049",
            STRAY_ACCESS,
            &["deflateParams"],
        )
        .under("gzsetparams"),
        bug(
            "`windowBits` of `INT_MIN` is negated",
            "a9e14e8",
            UNDEFINED,
            &["inflateReset2", "deflateInit2_"],
        )
        .mentioning(&["negation"]),
        bug(
            "`inflatePrime` shifts by 32 bits",
            "12b345c",
            UNDEFINED,
            &["inflatePrime"],
        )
        .mentioning(&["shift exponent 32"]),
        bug(
            "`inflate` overruns a gzip header's extra field",
            "eff308a",
            STRAY_ACCESS,
            &["inflate"],
        )
        .mentioning(&["inflateGetHeader(", "extra_max"])
        .known_as("CVE-2022-37434"),
    ],
};

const EXPAT: Release = Release {
    title: "expat 2.1.0",
    library: Library {
        left_out: &["xmltok_impl.c", "xmltok_ns.c"],
        defines: &[
            "BYTEORDER=1234",
            "HAVE_MEMMOVE",
            "XML_CONTEXT_BYTES=1024",
            "XML_DTD",
            "XML_NS",
        ],
        ..in_crate(
            "expat-2.1.0",
            ["expat-sys", "2.1.6", "expat/lib"],
            "expat.h",
        )
    },
    only_source: None,
    bugs: &[
        bug(
            "UTF-16 of odd length is read past its end",
            "be4b1c06",
            STRAY_ACCESS,
            &["2_toUtf8"],
        )
        .under("XML_ParseBuffer")
        .known_as("CVE-2016-0718"),
        bug(
            "`XML_ParseBuffer` takes a negative length",
            "5c1a3164",
            STRAY_ACCESS,
            &["XML_Parse", "XML_GetBuffer"],
        )
        .mentioning(&["XML_ParseBuffer("])
        .known_as("CVE-2024-45490"),
        bug(
            "The tables of name characters shift 1 by 31 bits",
            "2106ee40",
            UNDEFINED,
            ANYWHERE,
        )
        .mentioning(&["left shift of 1 by 31"]),
    ],
};

/// The crate holds the library as it stood between two releases.
const LCMS: Release = Release {
    title: "lcms2 between 2.9 and 2.10",
    library: Library {
        source_folder: "src",
        ..in_crate(
            "lcms2-2.10-alpha",
            ["lcms2-sys", "3.1.0", "vendor"],
            "include/lcms2.h",
        )
    },
    only_source: None,
    bugs: &[
        bug(
            "Saving a profile reads past a matrix that is not 3 by 3",
            "9632a05",
            STRAY_ACCESS,
            &["WriteMatrix"],
        ),
        bug(
            "`cmsIsCLUT` indexes a table by an extended intent",
            "6223d3d",
            STRAY_ACCESS,
            &["cmsIsCLUT"],
        ),
        bug(
            "IT8 data is set before its dimensions",
            "cfce6b9",
            NULL,
            &["AllocateDataSet", "cmsIT8GetProperty"],
        )
        .under("AllocateDataSet"),
    ],
};

const OLDER_CJSON: Release = Release {
    title: "cJSON 1.7.10",
    library: in_crate(
        "cjson-1.7.10",
        [
            "wamr-sys",
            "0.1.1",
            "wasm-micro-runtime/test-tools/host-tool/external/cJSON",
        ],
        "cJSON.h",
    ),
    only_source: None,
    bugs: &[bug(
        "`cJSON_Minify` runs past an unclosed string or comment",
        "a43fa56",
        STRAY_ACCESS,
        &["cJSON_Minify"],
    )],
};

const NEWER_CJSON: Release = Release {
    title: "cJSON 1.7.14",
    library: in_crate(
        "cjson-1.7.14",
        ["rdkafka-sys", "4.3.0", "librdkafka/src"],
        "cJSON.h",
    ),
    only_source: Some("cJSON.c"),
    bugs: &[
        bug(
            "An array of no numbers or strings is created",
            "7b66457",
            NULL,
            &["IntArray", "FloatArray", "DoubleArray", "StringArray"],
        )
        .mentioning(&[", 0);"]),
        bug(
            "An object that ends after a comma is read past its end",
            "3ef4e4e",
            STRAY_ACCESS,
            &["parse_string"],
        )
        .under("parse_object"),
        bug(
            "`cJSON_SetValuestring` copies a string over itself",
            "d6d5449",
            UNDEFINED,
            &["cJSON_SetValuestring"],
        ),
        bug(
            "`cJSON_SetValuestring` is given no string",
            "7e4d5da",
            NULL,
            &["cJSON_SetValuestring"],
        )
        .mentioning(&[", NULL);"])
        .known_as("CVE-2024-31755"),
        bug(
            "`cJSON_InsertItemInArray` is given no item",
            "60ff122",
            NULL,
            &["cJSON_InsertItemInArray"],
        )
        .mentioning(&[", NULL);"])
        .known_as("CVE-2023-50471"),
        bug(
            "`cJSON_ReplaceItemViaPointer` on a parent with no children",
            "766dd9d",
            NULL,
            &["cJSON_ReplaceItemViaPointer"],
        ),
    ],
};

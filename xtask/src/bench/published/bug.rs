//! A published bug, and how to recognise it among the findings in a JSON report.

use serde::Deserialize;

pub struct Bug {
    pub description: &'static str,
    /// The commit that fixed it, in the library's own repository.
    pub fix: &'static str,
    pub cve: Option<&'static str>,
    /// A stray access has several kinds, depending on what lies at its address.
    pub kinds: &'static [&'static str],
    /// The name of the library's innermost function ends with one of these.
    pub innermost: &'static [&'static str],
    /// A function that is on the stack too.
    pub called_by: Option<&'static str>,
    /// Texts in the finding's detail or calls, which tell this fault from others at that place.
    pub mentions: &'static [&'static str],
}

#[derive(Deserialize)]
pub struct Finding {
    class: String,
    kind: String,
    function: Option<String>,
    detail: String,
    calls: String,
    #[serde(default)]
    backtrace: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    function: Option<String>,
}

impl Finding {
    pub fn is_classed_as_bug(&self) -> bool {
        self.class == "bug"
    }

    fn has_on_stack(&self, name: &str) -> bool {
        (self.backtrace.iter()).any(|frame| frame.function.as_deref() == Some(name))
    }
}

impl Bug {
    pub fn reference(&self) -> String {
        match self.cve {
            Some(cve) => format!("`{}`, {cve}", self.fix),
            None => format!("`{}`", self.fix),
        }
    }

    pub fn matches(&self, finding: &Finding) -> bool {
        let innermost = finding.function.as_deref().unwrap_or_default();
        self.kinds.contains(&finding.kind.as_str())
            && self.innermost.iter().any(|end| innermost.ends_with(end))
            && self.called_by.is_none_or(|name| finding.has_on_stack(name))
            && (self.mentions.iter())
                .all(|text| finding.detail.contains(text) || finding.calls.contains(text))
    }

    pub fn is_among(&self, findings: &[Finding]) -> bool {
        findings.iter().any(|finding| self.matches(finding))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const OVERRUN: Bug = Bug {
        description: "",
        fix: "",
        cve: None,
        kinds: &["heap-buffer-overflow", "segv"],
        innermost: &["_convert"],
        called_by: Some("parse"),
        mentions: &["read of", "prepare("],
    };

    fn matches_with(key: &str, value: Value) -> bool {
        let mut finding = json!({
            "class": "bug",
            "kind": "segv",
            "function": "wide_convert",
            "detail": "read of 1 byte",
            "calls": "prepare();\nparse();\n",
            "backtrace": [{"function": null}, {"function": "wide_convert"}, {"function": "parse"}],
        });
        finding[key] = value;
        OVERRUN.matches(&serde_json::from_value(finding).unwrap())
    }

    #[test]
    fn a_finding_must_agree_in_every_part() {
        assert!(matches_with("kind", json!("heap-buffer-overflow")));
        assert!(matches_with("function", json!("narrow_convert")));
        for (key, value) in [
            ("kind", json!("leak")),
            ("function", json!("parse")),
            ("function", Value::Null),
            ("backtrace", json!([{"function": "wide_convert"}])),
            ("detail", json!("write of 1 byte")),
            ("calls", json!("parse();\n")),
        ] {
            assert!(!matches_with(key, value.clone()), "{key}: {value}");
        }
    }
}

//! Tells a wrapper from a function that does work of its own, by structure and never by name.

/// A wrapper may check, count and log. This limit on its statements is a guess.
const MOST_STATEMENTS: usize = 12;

/// A place in a function, as tokens.
pub struct Site<'s> {
    pub parameters: Vec<&'s str>,
    pub body: Vec<&'s str>,
    /// The position in `body` of the call or operation.
    pub at: usize,
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

fn selects_member(token: &&str) -> bool {
    matches!(*token, "->" | ".")
}

impl<'s> Site<'s> {
    fn token(&self, index: usize) -> &'s str {
        self.body.get(index).copied().unwrap_or_default()
    }

    /// Neither `do … while (0)` nor a `goto` that leads on, as to an error exit, is a loop.
    pub fn has_loop(&self) -> bool {
        (0..self.body.len()).any(|index| match self.token(index) {
            "for" => true,
            "goto" => (self.body[..index].windows(2)).any(|it| it == [self.token(index + 1), ":"]),
            "while" => self.token(index + 2) != "0" || self.token(index + 3) != ")",
            _ => false,
        })
    }

    fn is_small(&self) -> bool {
        let statements = self.body.iter().filter(|token| **token == ";");
        statements.count() <= MOST_STATEMENTS && !self.has_loop()
    }

    fn is_parameter(&self, token: &str) -> bool {
        // A type's name is followed by more of the declaration.
        let mut declared = self.parameters.split(|token| *token == ",");
        declared.any(|words| words.iter().rfind(|word| is_name(word)) == Some(&token))
    }

    /// The tokens of this statement that come before the site.
    fn lead_in(&self) -> &[&'s str] {
        let mut statements = self.body[..self.at].rsplit(|token| *token == ";");
        statements.next().unwrap_or_default()
    }

    /// The arguments, if the site is a call such as `f(…)` or `hooks->f(…)`.
    fn arguments(&self) -> Option<Vec<&[&'s str]>> {
        let mut name = self.at;
        while is_name(self.token(name)) && selects_member(&self.token(name + 1)) {
            name += 2;
        }
        (is_name(self.token(name)) && self.token(name + 1) == "(").then_some(())?;
        let (mut arguments, mut start, mut depth) = (Vec::new(), name + 2, 0);
        for index in name + 2..self.body.len() {
            match self.token(index) {
                "(" => depth += 1,
                ")" if depth > 0 => depth -= 1,
                end @ (")" | ",") if depth == 0 => {
                    arguments.push(&self.body[start..index]);
                    start = index + 1;
                    if end == ")" {
                        return Some(arguments);
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// Whether the function only hands its parameters to the call here, as a wrapper of `memcpy`,
    /// `free` or `abort` does. What goes wrong in that call is then its caller's doing.
    pub fn forwards(&self) -> bool {
        let is_given = |argument: &&[&str]| {
            let mut names = argument.iter().filter(|token| is_name(token)).peekable();
            !argument.iter().any(|it| selects_member(it) || *it == "[")
                && (names.peek().is_none()
                    || names.any(|name| *name == "sizeof" || self.is_parameter(name)))
        };
        self.is_small()
            && !self.lead_in().iter().any(selects_member)
            && (self.arguments()).is_some_and(|arguments| arguments.iter().all(is_given))
    }

    /// Whether the function only touches fixed elements of an array that it is given, as a reader
    /// of a 32-bit number does. It cannot know the array's length.
    pub fn is_accessor(&self) -> bool {
        let mut subscripts = (self.body.windows(4).filter(|it| it[1] == "[")).peekable();
        self.is_small()
            && !self.body.iter().any(selects_member)
            && subscripts.peek().is_some()
            && subscripts.all(|it| self.is_parameter(it[0]) && !is_name(it[2]) && it[3] == "]")
    }

    /// Whether the function does little but give its caller the block that is allocated here.
    pub fn returns_block(&self) -> bool {
        let lead_in = self.lead_in();
        let assigned = lead_in.iter().rposition(|token| *token == "=");
        let is_returned = |name: &str| {
            let mut statements = self.body.split_inclusive(|token| *token == ";");
            statements.any(|statement| {
                statement.contains(&"return")
                    && statement.windows(3).any(|it| {
                        matches!(it[0], "return" | ")" | ":")
                            && it[1] == name
                            && matches!(it[2], ";" | "+" | "?")
                    })
            })
        };
        self.is_small()
            && match assigned.map(|position| &lead_in[..position]) {
                None => lead_in.contains(&"return"),
                Some([.., "->" | ".", _] | []) => false,
                Some([.., "*", name]) if self.is_parameter(name) => true,
                Some([.., name]) => is_returned(name),
            }
    }

    /// Whether it also leaves the size to its caller, as `xmalloc` does and a constructor does not.
    pub fn wraps_allocator(&self) -> bool {
        let tokens = self.arguments().unwrap_or_default().concat();
        self.returns_block()
            && !tokens.contains(&"sizeof")
            && tokens.iter().any(|token| is_name(token))
    }

    /// The name here, if it is applied to plain values, so that a fault cannot lie in its arguments.
    pub fn applied_name(&self) -> Option<String> {
        let is_plain = |token: &&str| {
            selects_member(token) || token.starts_with(char::is_alphanumeric) || is_name(token)
        };
        let arguments = self.arguments()?.concat();
        (arguments.iter().all(is_plain)).then(|| self.token(self.at).to_owned())
    }
}

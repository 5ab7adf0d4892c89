//! From text to an [`Expression`]. Names are keys such as `dma.*.gb_per_s`, which no general evaluator would take.

use std::ops::Range;

use npusim_ir::names::nearest;

use super::{Expression, Kind, Level, Name, Node, Operator, point_at};

/// Keeps the tree, and so the stack, shallow.
const MAX_TOKENS: usize = 256;

/// Each with how tightly it binds, the longer first so that `>=` is not read as `>`.
const INFIXES: [(&str, Operator, u8); 18] = [
    ("or", Operator::Or, 1),
    ("||", Operator::Or, 1),
    ("and", Operator::And, 2),
    ("&&", Operator::And, 2),
    (">=", Operator::Compare(">="), 4),
    ("<=", Operator::Compare("<="), 4),
    ("==", Operator::Compare("=="), 4),
    ("!=", Operator::Compare("!="), 4),
    (">", Operator::Compare(">"), 4),
    ("<", Operator::Compare("<"), 4),
    ("=", Operator::Compare("="), 4),
    ("+", Operator::Add, 5),
    ("-", Operator::Subtract, 5),
    ("**", Operator::Power, 8),
    ("^", Operator::Power, 8),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
    ("%", Operator::Remainder, 6),
];
const NOT_BINDS: u8 = 3;
const SIGN_BINDS: u8 = 7;

/// Each with its count of operands; `None` for any.
const FUNCTIONS: [(&str, Operator, Option<usize>); 9] = [
    ("min", Operator::Min, None),
    ("max", Operator::Max, None),
    ("floor", Operator::Floor, Some(1)),
    ("ceil", Operator::Ceil, Some(1)),
    ("round", Operator::Round, Some(1)),
    ("sqrt", Operator::Sqrt, Some(1)),
    ("log2", Operator::Log2, Some(1)),
    ("abs", Operator::Abs, Some(1)),
    ("if", Operator::If, Some(3)),
];

type Parsed<T> = Result<T, (Range<usize>, String)>;

impl Expression {
    /// A `known` name is read whole, even if it has an operator in it, as `engines.my-unit.rows` does.
    pub fn parse(text: &str, known: &[&str]) -> Result<Self, String> {
        let text = text.trim();
        let point = |(place, cause): (_, String)| point_at(text, &place, &cause);
        let tokens = tokens(text, known).map_err(point)?;
        if tokens.len() > MAX_TOKENS {
            return Err(format!("an expression is past the limit of {MAX_TOKENS} names, numbers and signs"));
        }
        Parser { text, tokens, next: 0, names: Vec::new() }.whole().map_err(point)
    }
}

fn is_name_part(character: char) -> bool {
    !character.is_whitespace() && !"+-*/%^<>=!&|(),'\"".contains(character)
}

fn tokens(text: &str, known: &[&str]) -> Parsed<Vec<Range<usize>>> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let is_whole = |name: &&&str| rest.strip_prefix(**name).is_some_and(|after| !after.starts_with(is_name_part));
        let length = match first {
            '\'' | '"' => rest[1..].find(first).ok_or((start..start + 1, "this quote is never closed".into()))? + 2,
            _ if is_name_part(first) => known.iter().filter(is_whole).fold(word(rest), |most, it| most.max(it.len())),
            _ => INFIXES.iter().find(|(symbol, ..)| rest.starts_with(symbol)).map_or(1, |(symbol, ..)| symbol.len()),
        };
        tokens.push(start..start + length);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// The length of the name or number that a text starts with.
fn word(text: &str) -> usize {
    let is_number = starts_number(text);
    let ends = |&(at, character): &(usize, char)| match character {
        '*' => is_number || !text[..at].ends_with('.'),
        '+' | '-' => !(is_number && text[..at].ends_with(['e', 'E'])),
        _ => !is_name_part(character),
    };
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)
}

fn starts_number(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit() || first == '.')
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Range<usize>>,
    next: usize,
    names: Vec<Name>,
}

impl Parser<'_> {
    fn whole(mut self) -> Parsed<Expression> {
        let root = self.expression(0)?;
        match &self.text[self.place()] {
            "" => expect(&root, root.is_condition())?,
            ")" => return Err((self.place(), "this bracket was never opened".into())),
            _ => return Err((self.place(), "an operator is missing before this".into())),
        }
        Ok(Expression { text: self.text.into(), names: self.names, root })
    }

    /// Of the next token, or the end.
    fn place(&self) -> Range<usize> {
        self.tokens.get(self.next).cloned().unwrap_or(self.text.len()..self.text.len())
    }

    fn take(&mut self, word: &str) -> bool {
        let is_next = self.text[self.place()].eq_ignore_ascii_case(word);
        self.next += usize::from(is_next);
        is_next
    }

    /// The end of the last token taken.
    fn end(&self) -> usize {
        self.tokens[self.next - 1].end
    }

    /// As far as operators bind more tightly than `outer`.
    fn expression(&mut self, outer: u8) -> Parsed<Node> {
        let mut left = self.operand()?;
        while let Some(&(_, operator, binds)) =
            INFIXES.iter().find(|(symbol, _, binds)| *binds > outer && self.take(symbol))
        {
            // Powers group from the right.
            let right = self.expression(binds - u8::from(operator == Operator::Power))?;
            let place = left.place.start..right.place.end;
            left = self.apply(operator, vec![left, right], place)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Node> {
        let place = self.place();
        for (word, operator, binds) in
            [("not", Operator::Not, NOT_BINDS), ("!", Operator::Not, NOT_BINDS), ("-", Operator::Negate, SIGN_BINDS)]
        {
            if self.take(word) {
                let operand = self.expression(binds)?;
                return self.apply(operator, vec![operand], place.start..self.end());
            }
        }
        if self.take("+") {
            return self.expression(SIGN_BINDS);
        }
        if self.take("(") {
            let inner = self.expression(0)?;
            self.close(&place)?;
            return Ok(Node { place: place.start..self.end(), ..inner });
        }
        let word = &self.text[place.clone()];
        self.next += 1;
        let kind = match word.chars().next() {
            Some('\'' | '"') => Kind::Text(word[1..word.len() - 1].into()),
            Some(_) if starts_number(word) => match Level::parse(word).number() {
                Some(number) => Kind::Number(number),
                None => return Err((place, "this is not a number".into())),
            },
            Some(first) if is_name_part(first) => {
                if self.take("(") {
                    return self.call(place);
                }
                self.names.push(Name { text: word.into(), place: place.clone(), is_text: false });
                Kind::Name(self.names.len() - 1)
            }
            _ => return Err((place, "a number or a name belongs here".into())),
        };
        Ok(Node { kind, place })
    }

    /// After a function's name and its opening bracket.
    fn call(&mut self, name: Range<usize>) -> Parsed<Node> {
        let (word, bracket) = (self.text[name.clone()].to_lowercase(), self.tokens[self.next - 1].clone());
        let Some(&(_, operator, count)) = FUNCTIONS.iter().find(|(known, ..)| *known == word) else {
            let known = FUNCTIONS.map(|(name, ..)| name);
            let guess = nearest(&word, known).map(|guess| format!("did you mean `{guess}`? ")).unwrap_or_default();
            return Err((name, format!("there is no such function\n  help: {guess}there are {}", known.join(", "))));
        };
        let mut operands = vec![self.expression(0)?];
        while self.take(",") {
            operands.push(self.expression(0)?);
        }
        self.close(&bracket)?;
        let place = name.start..self.end();
        match count.filter(|&count| count != operands.len()) {
            Some(count) => Err((place, format!("`{word}` takes {count}, and this gives it {}", operands.len()))),
            None => self.apply(operator, operands, place),
        }
    }

    fn close(&mut self, bracket: &Range<usize>) -> Parsed<()> {
        match self.take(")") {
            true => Ok(()),
            false if self.next < self.tokens.len() => Err((self.place(), "an operator or `)` belongs here".into())),
            false => Err((bracket.clone(), "this bracket is never closed".into())),
        }
    }

    fn apply(&mut self, operator: Operator, operands: Vec<Node>, place: Range<usize>) -> Parsed<Node> {
        if let (Operator::Compare(relation @ ("==" | "=" | "!=")), [left, right]) = (operator, &operands[..])
            && let (&Kind::Name(name), Kind::Text(text)) | (Kind::Text(text), &Kind::Name(name)) =
                (&left.kind, &right.kind)
        {
            self.names[name].is_text = true;
            let is = Node { kind: Kind::Is(name, Level::parse(text)), place: place.clone() };
            return Ok(if relation == "!=" { Node { kind: Kind::Apply(Operator::Not, vec![is]), place } } else { is });
        }
        for (index, operand) in operands.iter().enumerate() {
            let is_logic = matches!(operator, Operator::And | Operator::Or | Operator::Not);
            expect(operand, is_logic || operator == Operator::If && index == 0)?;
        }
        Ok(Node { kind: Kind::Apply(operator, operands), place })
    }
}

/// Refuses a node that is not a condition where one belongs, or not a number where one does.
fn expect(node: &Node, is_condition: bool) -> Parsed<()> {
    let cause = match (&node.kind, node.is_condition(), is_condition) {
        (Kind::Text(_), ..) => "a text can only be compared with a name, by == or !=",
        (_, true, false) => "this is a condition, where a number belongs\n  help: join conditions with `and` or `or`",
        (_, false, true) => "a condition belongs here, such as fps>=30",
        _ => return Ok(()),
    };
    Err((node.place.clone(), cause.into()))
}

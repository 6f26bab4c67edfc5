//! The values of expressions.

use fastrand::Rng;

use crate::chain::options::number;

#[test]
fn values_are_ffmpegs() {
    for (text, wanted) in [
        ("1+2*3-4/8", 6.5),
        ("8-2-1", 5.0),
        ("2^3^2", 64.0),
        ("-2^2", -4.0),
        ("2^-1", 0.5),
        ("3*-2", -6.0),
        (" 1.5e2 + .5 ", 150.5),
        ("0x10+1k+1Ki", 2040.0),
        ("mod(-1,3)", 2.0),
        ("round(2.5)+trunc(-2.5)+floor(-2.5)+ceil(2.1)", 1.0),
        ("if(0,5)+ifnot(0,7)+if(gte(2,2),10,20)", 17.0),
        ("clip(9,1,4)+between(4,1,4)+gcd(12,18)", 11.0),
    ] {
        assert_eq!(number(text), Ok(wanted), "{text}");
    }
}

#[test]
fn faults_are_named() {
    for (text, words) in [
        ("", "expected a number"),
        ("1.2.3", "'1.2.3'"),
        ("2)", "')'"),
        ("(1,2)", "comma"),
        ("min(1)", "needs 2"),
        ("abs(1,2)", "only 1"),
        ("rand(1)", "unknown function 'rand'"),
        ("sqrt(-1)", "NaN"),
    ] {
        let message = number(text).unwrap_err();
        assert!(message.contains(words), "{text}: {message}");
    }
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    let nested = |depth| number(&format!("{}8{}", "(".repeat(depth), ")".repeat(depth)));
    assert_eq!(nested(64), Ok(8.0));
    assert!(nested(65).unwrap_err().contains("64"));
    assert!(nested(100_000).is_err());
    assert_eq!(number(&"+1".repeat(100_000)), Ok(100_000.0));
    assert_eq!(number(&format!("{}1", "-".repeat(100_000))), Ok(1.0));
}

/// An expression with no more brackets than it needs, its value, and how tightly it binds.
fn random_expression(rng: &mut Rng, depth: u32) -> (String, f64, u32) {
    if depth == 0 || rng.u32(..5) == 0 {
        let value = f64::from(rng.u32(1..100));
        return (value.to_string(), value, 2);
    }
    let [left, right] = [(); 2].map(|()| random_expression(rng, depth - 1));
    let (operator, value, binding) = match rng.u32(..5) {
        0 => ('+', left.1 + right.1, 0),
        1 => ('-', left.1 - right.1, 0),
        2 => ('*', left.1 * right.1, 1),
        3 if right.1 != 0.0 => ('/', left.1 / right.1, 1),
        _ => {
            return (
                format!("min({},{})", left.0, right.0),
                left.1.min(right.1),
                2,
            );
        }
    };
    let operand = |(text, _, own): (String, f64, u32), needed| {
        if own < needed {
            format!("({text})")
        } else {
            text
        }
    };
    let (left, right) = (operand(left, binding), operand(right, binding + 1));
    (format!("{left}{operator}{right}"), value, binding)
}

#[test]
fn a_printed_tree_has_the_trees_value() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5000 {
        let (text, value, _) = random_expression(&mut rng, 5);
        assert_eq!(number(&text), Ok(value), "{text}");
    }
}

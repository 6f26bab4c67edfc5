//! Seeded properties of the chain parser.

use fastrand::Rng;

use super::{full_hd, plan};
use crate::MAX_SIDE;
use crate::chain::syntax::filters;

#[test]
fn any_value_survives_two_levels_of_escapes() {
    let mut rng = Rng::with_seed(1);
    let escaped = |text: &str| String::from_iter(text.chars().flat_map(|c| ['\\', c]));
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    for _ in 0..5000 {
        let length = rng.usize(1..8);
        let alphabet = Vec::from_iter(r"a1é ,:;='\[]@".chars());
        let value = String::from_iter((0..length).map(|_| rng.choice(&alphabet).unwrap()));
        let mut written = value.clone();
        for _ in 0..2 {
            written = if rng.bool() {
                escaped(&written)
            } else {
                quoted(&written)
            };
        }
        let chain = format!("one=a={written}:b=2,two");
        let parsed = filters(&chain).unwrap();
        let values = Vec::from_iter(parsed[0].arguments.iter().map(|argument| &argument.value));
        assert_eq!(values, [&value, "2"], "{chain}");
        assert_eq!(parsed[1].name, "two", "{chain}");
    }
}

#[test]
fn any_chain_is_a_plan_within_the_limits_or_a_short_message() {
    const FILTERS: &str = "scale crop pad transpose format standardize hflip setsar setdar setparams \
                           tonemap_cuda";
    const NAMES: &str = "w= h= x= y= param= aspect= exact= reset_sar= force_original_aspect_ratio=";
    const VALUES: &str = "0 1 2 -1 -2 -32768 3 64 1080 32768 2^31 1e300 0/0 iw ih/2 ow oh*a iw*8 \
                          nv12 rgbpf32 lanczos ' \\ ( é";
    let mut rng = Rng::with_seed(2);
    let pick =
        |rng: &mut Rng, words: &'static str| rng.choice(Vec::from_iter(words.split(' '))).unwrap();
    let mut planned = 0;
    for _ in 0..20_000 {
        let mut chain = String::new();
        for _ in 0..rng.u32(1..3) {
            chain += pick(&mut rng, FILTERS);
            for index in 0..rng.u32(..4) {
                chain.push(if index == 0 { '=' } else { ':' });
                if rng.u32(..4) == 0 {
                    chain += pick(&mut rng, NAMES);
                }
                chain += pick(&mut rng, VALUES);
            }
            chain.push(',');
        }
        match plan(&chain, &full_hd()) {
            Ok(plan) => {
                let sides = plan.output().size().sides();
                assert!(
                    sides.iter().all(|side| (1..=MAX_SIDE).contains(side)),
                    "{chain}"
                );
                planned += 1;
            }
            Err(error) => assert!(error.to_string().len() < 1500, "{chain}: {error}"),
        }
    }
    assert!(planned > 2000, "only {planned} chains were planned");
}

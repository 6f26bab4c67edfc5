//! What bindgen finds in the headers of one major version, by name.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use bindgen::{EnumVariation, Formatter};
use syn::{Expr, FnArg, ForeignItem, Item, Lit, ReturnType, Stmt, Type, UnOp};

use super::list::{HEADER, PLAIN_STRUCTS, STRUCTS};

#[derive(Default)]
pub struct Headers {
    pub constants: HashMap<String, i64>,
    /// Each struct's fields, in order.
    pub structs: HashMap<String, Vec<(String, Type)>>,
    /// The sizes and offsets that bindgen asserts, by labels such as "Size of AVFrame".
    layouts: HashMap<String, i64>,
    functions: HashMap<String, syn::Signature>,
    aliases: HashMap<String, Type>,
}

impl Headers {
    pub fn read(include: &Path) -> Result<Self> {
        let bindings = bindgen::builder()
            .header_contents("ffmpeg.h", HEADER)
            .clang_arg(format!("-I{}", include.display()))
            .allowlist_item("(VALUE_OF_|LIB|AV|av|SWS|Sws|sws|Swr|swr|SUBTITLE_).*")
            .default_enum_style(EnumVariation::Consts)
            .prepend_enum_name(false)
            .generate_comments(false)
            .formatter(Formatter::None)
            .generate()
            .context("bindgen failed on FFmpeg's headers")?;
        let mut headers = Self::default();
        for item in syn::parse_file(&bindings.to_string())?.items {
            headers.add(item);
        }
        Ok(headers)
    }

    fn add(&mut self, item: Item) {
        match item {
            Item::Const(constant) => match *constant.expr {
                Expr::Block(assertions) => {
                    let statements = assertions.block.stmts.iter();
                    self.layouts.extend(statements.filter_map(asserted));
                }
                value => {
                    let name = constant.ident.to_string().replace("VALUE_OF_", "");
                    self.constants
                        .extend(integer(&value).map(|value| (name, value)));
                }
            },
            Item::Struct(definition) => {
                let fields = definition.fields.into_iter();
                let fields = fields.filter_map(|field| Some((field.ident?.to_string(), field.ty)));
                self.structs
                    .insert(definition.ident.to_string(), fields.collect());
            }
            Item::Type(alias) => _ = self.aliases.insert(alias.ident.to_string(), *alias.ty),
            Item::ForeignMod(block) => {
                for item in block.items {
                    if let ForeignItem::Fn(function) = item {
                        self.functions
                            .insert(function.sig.ident.to_string(), function.sig);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn size(&self, name: &str) -> Option<i64> {
        self.layouts.get(&format!("Size of {name}")).copied()
    }

    /// A field's offset and type, if this version has it.
    pub fn field(&self, owner: &str, name: &str) -> Result<Option<(i64, String)>> {
        let offset = self
            .layouts
            .get(&format!("Offset of field: {owner}::{name}"));
        let mut fields = self.structs.get(owner).into_iter().flatten();
        let found = offset.zip(fields.find(|field| field.0 == name));
        found
            .map(|(&offset, (_, ty))| Ok((offset, self.spell(ty)?)))
            .transpose()
    }

    /// The type of a pointer to a function, if this version has it.
    pub fn function(&self, name: &str) -> Result<Option<String>> {
        let spelled = self.functions.get(name).map(|signature| {
            let inputs = signature.inputs.iter().filter_map(|input| match input {
                FnArg::Typed(input) => Some(&*input.ty),
                FnArg::Receiver(_) => None,
            });
            self.spell_function(inputs, &signature.output)
        });
        spelled.transpose()
    }

    fn spell_function<'a>(
        &self,
        inputs: impl Iterator<Item = &'a Type>,
        output: &ReturnType,
    ) -> Result<String> {
        let inputs: Vec<_> = inputs.map(|ty| self.spell(ty)).collect::<Result<_>>()?;
        let output = match output {
            ReturnType::Default => String::new(),
            ReturnType::Type(_, ty) => format!(" -> {}", self.spell(ty)?),
        };
        Ok(format!(
            "unsafe extern \"C\" fn({}){output}",
            inputs.join(", ")
        ))
    }

    /// A type as av-sys writes it. An enum is an integer, and a struct that is not listed is `c_void`.
    pub fn spell(&self, ty: &Type) -> Result<String> {
        Ok(match ty {
            Type::Ptr(pointer) => {
                let kind = if pointer.mutability.is_some() {
                    "mut"
                } else {
                    "const"
                };
                format!("*{kind} {}", self.spell(&pointer.elem)?)
            }
            Type::Array(array) => {
                let length = integer(&array.len).context("an array has no plain length")?;
                format!("[{}; {length}]", self.spell(&array.elem)?)
            }
            Type::BareFn(function) => self.spell_function(
                function.inputs.iter().map(|input| &input.ty),
                &function.output,
            )?,
            Type::Path(path) => {
                let last = path.path.segments.last().context("a type has no name")?;
                if let syn::PathArguments::AngleBracketed(option) = &last.arguments
                    && let Some(syn::GenericArgument::Type(function)) = option.args.first()
                {
                    return Ok(format!("Option<{}>", self.spell(function)?));
                }
                self.spell_name(last.ident.to_string())?
            }
            _ => bail!("the headers have a kind of type that is not foreseen"),
        })
    }

    fn spell_name(&self, name: String) -> Result<String> {
        let mut listed = STRUCTS
            .iter()
            .map(|row| row.0)
            .chain(PLAIN_STRUCTS.split(' '));
        Ok(match self.aliases.get(&name) {
            // Whether an enum is signed depends on the compiler.
            Some(alias) => self.spell(alias)?.replace("c_uint", "c_int"),
            None if self.structs.contains_key(&name) && !listed.any(|listed| listed == name) => {
                "c_void".to_owned()
            }
            None => name,
        })
    }
}

/// The label and the number of an assertion such as `["Size of T"][size_of::<T>() - 8]`.
fn asserted(statement: &Stmt) -> Option<(String, i64)> {
    if let Stmt::Expr(Expr::Index(assertion), _) = statement
        && let (Expr::Array(label), Expr::Binary(difference)) =
            (&*assertion.expr, &*assertion.index)
        && let Some(Expr::Lit(label)) = label.elems.first()
        && let Lit::Str(label) = &label.lit
    {
        return Some((label.value(), integer(&difference.right)?));
    }
    None
}

fn integer(expression: &Expr) -> Option<i64> {
    match expression {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(number) => number.base10_parse().ok(),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => Some(-integer(&unary.expr)?),
        _ => None,
    }
}

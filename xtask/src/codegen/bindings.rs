//! Runs bindgen over NVIDIA's headers, without their comments.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bindgen::{EnumVariation, Formatter};
use syn::{ImplItem, Item, parse_quote};
use xshell::{Shell, cmd};

use super::{Mode, emit};
use crate::wheel::{self, Wheel};

/// A sys crate and the part of a header that it binds. Lists hold regular expressions.
pub struct Library {
    pub folder: &'static str,
    pub wheel: Wheel,
    pub header: &'static str,
    /// The enum that its functions return.
    status: &'static str,
    functions: &'static [&'static str],
    /// Types that functions take only as plain integers or untyped pointers.
    extra_types: &'static [&'static str],
    constants: &'static [&'static str],
}

pub const LIBRARIES: [Library; 2] = [
    Library {
        folder: "cuda-sys",
        wheel: wheel::RUNTIME,
        header: "cuda.h",
        status: "cudaError_enum",
        functions: &[
            "cuInit|cuDriverGetVersion|cuGetError(Name|String)|cuGetProcAddress_v2",
            "cuDeviceGet(Count|Name|Uuid|Uuid_v2|Luid|Attribute|P2PAttribute|PCIBusId|ByPCIBusId)?",
            "cuDevice(TotalMem_v2|CanAccessPeer|GetTexture1DLinearMaxWidth|PrimaryCtx.*|.*MemPool)",
            "cuCtx(Create|Destroy|PushCurrent|PopCurrent)_v2|cuCtx(Synchronize|.*PeerAccess)",
            "cuCtx[GS]et(Current|Device|Flags|Id|Limit|CacheConfig|ApiVersion|StreamPriorityRange)",
            "cuModule(Load.*|Unload|GetFunction|GetGlobal_v2)|cuLink.*|cuLibrary.*|cuKernel.*",
            "cuMem(GetInfo|Alloc|Free|Host|GetAddressRange|Pool|Prefetch|Advise|set).*",
            "cuMemcpy(Peer|[HDA]to[HDA]|2D|2DUnaligned|3D|3DPeer)?(Async)?(_v2)?",
            "cuMem(Address.*|Create|Release|Map|Unmap|[GS]etAccess|GetAllocation.*|.*ShareableHandle)",
            "cuPointer.*|cuIpc.*|cuArray(3D)?(Create_v2|GetDescriptor_v2|Destroy|GetPlane)",
            "cuMipmappedArray(Create|GetLevel|Destroy)|cu(Tex|Surf)Object.*|cuTensorMapEncodeTiled",
            "cuStream(Create.*|Destroy_v2|Query|Synchronize|Wait.*|WriteValue.*|[GS]etAttribute)",
            "cuStream(Get(Priority|Flags|Id|Ctx|CaptureInfo_v2)|BeginCapture_v2|EndCapture|IsCapturing)",
            "cuThreadExchangeStreamCaptureMode|cuEvent.*|cu.*External(Memory|Semaphore)(sAsync)?",
            "cuExternalMemory.*|cuGraphics.*|cuOccupancy.*",
            "cuFunc([GS]etAttribute|SetCacheConfig|GetModule|GetName|GetParamInfo)",
            "cuLaunch(Kernel|KernelEx|CooperativeKernel|HostFunc)",
            "cuGraph(Create|Clone|Destroy|InstantiateWithFlags|Upload|Launch|GetNodes|NodeGetType)",
            "cuGraph(Add|Exec)?(Kernel|Memcpy|Memset|Host|ChildGraph|Empty)Node.*",
            "cuGraph(ExecDestroy|ExecUpdate_v2|AddDependencies|DebugDotPrint)",
        ],
        extra_types: &[
            "CU(ctx|stream|event|event_wait|event_record|memAttach|ipcMem)_flags",
            "CUcomputemode",
        ],
        constants: &["CUDA_VERSION|CU_(MEMHOSTALLOC|MEMHOSTREGISTER|TRSF)_.*|CUDA_ARRAY3D_.*"],
    },
    Library {
        folder: "nvrtc-sys",
        wheel: wheel::NVRTC,
        header: "nvrtc.h",
        status: "nvrtcResult",
        functions: &["nvrtc.*"],
        extra_types: &[],
        constants: &[],
    },
];

/// Writes or checks `types.rs` and `functions.rs` of each sys crate.
pub fn generate(shell: &Shell, mode: Mode) -> Result<()> {
    for library in &LIBRARIES {
        let (mut table, mut types): (Vec<_>, Vec<_>) = library
            .run_bindgen(shell)?
            .into_iter()
            .partition(is_function_table);
        table.iter_mut().for_each(remove_panicking_methods);
        table.insert(0, parse_quote! { use super::types::*; });
        types.push(status_names(&types, library.status)?);
        for (name, items) in [("types", types), ("functions", table)] {
            let path = format!("{}/src/generated/{name}.rs", library.folder);
            emit(shell, mode, &path, &format(shell, items)?)?;
        }
    }
    Ok(())
}

impl Library {
    /// The folder that holds the header.
    pub fn include_dir(&self, shell: &Shell) -> Result<PathBuf> {
        Ok(self.wheel.fetch(shell)?.join("include"))
    }

    fn run_bindgen(&self, shell: &Shell) -> Result<Vec<Item>> {
        let header = self.include_dir(shell)?.join(self.header);
        let bindings = bindgen::builder()
            .header(header.to_string_lossy())
            .allowlist_function(self.functions.join("|"))
            .allowlist_type(self.extra_types.join("|"))
            .allowlist_var(self.constants.join("|"))
            .dynamic_library_name("Functions")
            .default_enum_style(EnumVariation::NewType {
                is_bitfield: false,
                is_global: false,
            })
            .ctypes_prefix("::core::ffi")
            .derive_default(true)
            .generate_comments(false)
            .layout_tests(false)
            .formatter(Formatter::None)
            .generate()
            .with_context(|| format!("bindgen failed on {}", self.header))?;
        Ok(syn::parse_file(&bindings.to_string())?.items)
    }
}

/// Whether `ty` is the plain type `name`.
pub fn is_named(ty: &syn::Type, name: &str) -> bool {
    matches!(ty, syn::Type::Path(ty) if ty.path.is_ident(name))
}

/// The names of the constants that bindgen made for the C enum `name`.
pub fn enumerators<'a>(items: &'a [Item], name: &'a str) -> impl Iterator<Item = &'a syn::Ident> {
    items
        .iter()
        .filter_map(move |item| match item {
            Item::Impl(block) if is_named(&block.self_ty, name) => Some(&block.items),
            _ => None,
        })
        .flatten()
        .filter_map(|member| match member {
            ImplItem::Const(constant) => Some(&constant.ident),
            _ => None,
        })
}

fn is_function_table(item: &Item) -> bool {
    match item {
        Item::Struct(table) => table.ident == "Functions",
        Item::Impl(block) => is_named(&block.self_ty, "Functions"),
        _ => false,
    }
}

/// bindgen wraps each entry of the table in a method that panics if the symbol is missing.
fn remove_panicking_methods(item: &mut Item) {
    if let Item::Impl(block) = item {
        block
            .items
            .retain(|member| matches!(member, ImplItem::Fn(f) if f.sig.ident == "from_library"));
    }
}

/// A `name` method for the status type, so that printing an error needs no library.
fn status_names(types: &[Item], status: &str) -> Result<Item> {
    let arms: String = enumerators(types, status)
        .map(|name| format!("Self::{name} => Some(\"{name}\"),"))
        .collect();
    Ok(syn::parse_str(&format!(
        "impl {status} {{
            /// The name of this status, if the header knows it.
            pub fn name(self) -> Option<&'static str> {{ match self {{ {arms} _ => None }} }}
        }}"
    ))?)
}

fn format(shell: &Shell, items: Vec<Item>) -> Result<String> {
    let source = prettyplease::unparse(&syn::File {
        shebang: None,
        attrs: Vec::new(),
        items,
    });
    Ok(cmd!(shell, "rustfmt --edition 2024").stdin(source).read()? + "\n")
}

//! Our own questions to the MPI library.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use super::abi::Abi;
use super::argument::{Argument, Handle};
use super::symbols::{self, Symbol};

/// Set once MPI has started, if its ABI is known.
pub(super) static LIBRARY: OnceLock<Library> = OnceLock::new();

macro_rules! functions {
    ($($field:ident = $name:literal($($parameter:ty),*);)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Functions {
            fn find() -> Option<Self> {
                $(
                    let found = symbols::function($name)?;
                    // SAFETY: these are the standard's signatures, and a handle of either width
                    // fills one register.
                    let $field = unsafe {
                        std::mem::transmute::<Symbol, unsafe extern "C" fn($($parameter),*) -> c_int>(found)
                    };
                )*
                Some(Self { $($field),* })
            }
        }
    };
}

functions! {
    allreduce = c"PMPI_Allreduce"(*const u8, *mut u8, c_int, Handle, Handle, Handle);
    barrier = c"PMPI_Barrier"(Handle);
    cart_shift = c"PMPI_Cart_shift"(Handle, c_int, c_int, &mut c_int, &mut c_int);
    cartdim_get = c"PMPI_Cartdim_get"(Handle, &mut c_int);
    comm_get_parent = c"PMPI_Comm_get_parent"(&mut Handle);
    comm_group = c"PMPI_Comm_group"(Handle, &mut Handle);
    comm_rank = c"PMPI_Comm_rank"(Handle, &mut c_int);
    comm_remote_group = c"PMPI_Comm_remote_group"(Handle, &mut Handle);
    comm_remote_size = c"PMPI_Comm_remote_size"(Handle, &mut c_int);
    comm_size = c"PMPI_Comm_size"(Handle, &mut c_int);
    comm_test_inter = c"PMPI_Comm_test_inter"(Handle, &mut c_int);
    dist_graph_neighbors =
        c"PMPI_Dist_graph_neighbors"(Handle, c_int, *mut c_int, *mut c_int, c_int, *mut c_int, *mut c_int);
    dist_graph_neighbors_count =
        c"PMPI_Dist_graph_neighbors_count"(Handle, &mut c_int, &mut c_int, &mut c_int);
    graph_neighbors = c"PMPI_Graph_neighbors"(Handle, c_int, c_int, *mut c_int);
    graph_neighbors_count = c"PMPI_Graph_neighbors_count"(Handle, c_int, &mut c_int);
    group_free = c"PMPI_Group_free"(&mut Handle);
    group_translate_ranks = c"PMPI_Group_translate_ranks"(Handle, c_int, *const c_int, Handle, *mut c_int);
    topo_test = c"PMPI_Topo_test"(Handle, &mut c_int);
    type_size = c"PMPI_Type_size_x"(Handle, &mut i64);
}

pub(super) struct Library {
    pub(super) abi: Abi,
    functions: Functions,
}

/// The first line of the library's description of itself.
pub(super) fn version() -> Option<String> {
    type GetVersion = unsafe extern "C" fn(*mut u8, &mut c_int) -> c_int;
    let function = symbols::function(c"PMPI_Get_library_version")?;
    // Eight times the longest `MPI_MAX_LIBRARY_VERSION_STRING` that we know.
    let (mut text, mut len) = (vec![0_u8; 1 << 16], 0);
    // SAFETY: this is the standard's signature, and the buffer is long enough.
    unsafe { std::mem::transmute::<Symbol, GetVersion>(function)(text.as_mut_ptr(), &mut len) };
    let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
    Some(
        text.lines()
            .next()?
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// The value that `ask` writes, or 0 if it fails.
#[inline]
fn answer<T: Default>(ask: impl FnOnce(&mut T) -> c_int) -> T {
    let mut value = T::default();
    if ask(&mut value) == 0 {
        value
    } else {
        T::default()
    }
}

impl Library {
    pub(super) fn find(version: &str) -> Option<Self> {
        Some(Self {
            abi: Abi::detect(version)?,
            functions: Functions::find()?,
        })
    }

    pub(super) fn world(&self) -> Communicator<'_> {
        Communicator {
            library: self,
            handle: self.abi.comm_world,
        }
    }

    /// # Safety
    /// `comm` must be a live communicator while the result is used.
    #[inline]
    pub(super) unsafe fn communicator(&self, comm: Argument) -> Communicator<'_> {
        Communicator {
            library: self,
            handle: self.abi.handle(comm),
        }
    }

    /// # Safety
    /// `datatype` must be live unless `count` is 0; then MPI itself lets it be null.
    #[inline]
    pub(super) unsafe fn bytes(&self, count: u64, datatype: Handle) -> u64 {
        if count == 0 {
            return 0;
        }
        // SAFETY: the caller's promise.
        let size = answer(|size| unsafe { (self.functions.type_size)(datatype, size) });
        count.saturating_mul(u64::try_from(size).unwrap_or(0))
    }

    /// Whether another job started this one with `MPI_Comm_spawn`.
    pub(super) fn was_spawned(&self) -> bool {
        // SAFETY: MPI has started.
        answer(|parent| unsafe { (self.functions.comm_get_parent)(parent) }) != self.abi.comm_null
    }
}

/// A live communicator, which makes questions about it safe.
#[derive(Clone, Copy)]
pub(super) struct Communicator<'a> {
    library: &'a Library,
    pub(super) handle: Handle,
}

impl Communicator<'_> {
    #[inline]
    pub(super) fn is_world(self) -> bool {
        self.handle == self.library.abi.comm_world
    }

    fn ask<T: Default>(self, function: unsafe extern "C" fn(Handle, &mut T) -> c_int) -> T {
        // SAFETY: the communicator is live, and callers pick a function that fits its kind.
        answer(|value| unsafe { function(self.handle, value) })
    }

    pub(super) fn rank(self) -> usize {
        self.ask(self.library.functions.comm_rank) as usize
    }

    /// The size of the local group.
    pub(super) fn size(self) -> usize {
        self.ask(self.library.functions.comm_size) as usize
    }

    fn is_inter(self) -> bool {
        self.ask(self.library.functions.comm_test_inter) != 0
    }

    /// How many ranks a message can go to: in an inter-communicator, those of the remote group.
    pub(super) fn peers(self) -> usize {
        let Functions {
            comm_size,
            comm_remote_size,
            ..
        } = self.library.functions;
        self.ask(if self.is_inter() {
            comm_remote_size
        } else {
            comm_size
        }) as usize
    }

    pub(super) fn barrier(self) {
        // SAFETY: the communicator is live.
        unsafe { (self.library.functions.barrier)(self.handle) };
    }

    /// Each bit is set if all ranks have it set.
    pub(super) fn common_bits<const N: usize>(self, ours: [u8; N]) -> [u8; N] {
        let (Library { abi, functions }, mut common) = (self.library, [0; N]);
        let (from, to) = (ours.as_ptr(), common.as_mut_ptr());
        // SAFETY: the communicator is live, and both buffers hold `N` bytes.
        unsafe {
            (functions.allreduce)(from, to, N as c_int, abi.byte, abi.bitwise_and, self.handle)
        };
        common
    }

    /// The world rank of a peer; `None` if it belongs to another job. `peer` must be in range.
    pub(super) fn world_rank_of(self, peer: c_int) -> Option<u32> {
        let Functions {
            comm_group,
            comm_remote_group,
            ..
        } = self.library.functions;
        let group = if self.is_inter() {
            comm_remote_group
        } else {
            comm_group
        };
        u32::try_from(*self.translate(group, &[peer]).first()?).ok()
    }

    /// Whether all its processes, on both sides, are ranks of this job.
    pub(super) fn is_within_world(self) -> bool {
        let Functions {
            comm_group,
            comm_remote_group,
            ..
        } = self.library.functions;
        let is_within = |group, size| {
            let ranks: Vec<c_int> = (0..size as c_int).collect();
            self.translate(group, &ranks).iter().all(|&rank| rank >= 0)
        };
        is_within(comm_group, self.size())
            && (!self.is_inter() || is_within(comm_remote_group, self.peers()))
    }

    /// `MPI_UNDEFINED`, which is negative, stands for a process outside the world.
    fn translate(
        self,
        group: unsafe extern "C" fn(Handle, &mut Handle) -> c_int,
        ranks: &[c_int],
    ) -> Vec<c_int> {
        let functions = &self.library.functions;
        let (mut from, mut to) = (
            self.ask(group),
            self.library.world().ask(functions.comm_group),
        );
        let mut translated = vec![-1; ranks.len()];
        // SAFETY: both groups are ours until freed here, and both arrays have this length.
        unsafe {
            (functions.group_translate_ranks)(
                from,
                ranks.len() as c_int,
                ranks.as_ptr(),
                to,
                translated.as_mut_ptr(),
            );
            (functions.group_free)(&mut from);
            (functions.group_free)(&mut to);
        }
        translated
    }

    /// The receivers of a neighbourhood collective, in the order of its buffers. The communicator
    /// must have a topology. A Cartesian one has `MPI_PROC_NULL` past its edges.
    pub(super) fn neighbours(self) -> Vec<c_int> {
        let (Library { abi, functions }, comm) = (self.library, self.handle);
        let topology = self.ask(functions.topo_test);
        if topology == abi.cartesian {
            let both_sides = |dimension| {
                let (mut below, mut above) = (abi.proc_null, abi.proc_null);
                // SAFETY: the communicator is live and has this dimension.
                unsafe { (functions.cart_shift)(comm, dimension, 1, &mut below, &mut above) };
                [below, above]
            };
            return (0..self.ask(functions.cartdim_get))
                .flat_map(both_sides)
                .collect();
        }
        // One spare element keeps every pointer real when there are no neighbours.
        let room = |len: c_int| vec![0; len as usize + 1];
        // SAFETY: the communicator is live and has this topology, and each array is as long as said.
        let mut receivers = unsafe {
            if topology == abi.graph {
                let rank = self.rank() as c_int;
                let len = answer(|len| (functions.graph_neighbors_count)(comm, rank, len));
                let mut receivers = room(len);
                (functions.graph_neighbors)(comm, rank, len, receivers.as_mut_ptr());
                receivers
            } else {
                let (mut ins, mut outs, mut weighted) = (0, 0, 0);
                (functions.dist_graph_neighbors_count)(comm, &mut ins, &mut outs, &mut weighted);
                let mut arrays = [ins, ins, outs, outs].map(room);
                let [from, from_weights, to, to_weights] =
                    arrays.each_mut().map(|it| it.as_mut_ptr());
                (functions.dist_graph_neighbors)(
                    comm,
                    ins,
                    from,
                    from_weights,
                    outs,
                    to,
                    to_weights,
                );
                let [_, _, receivers, _] = arrays;
                receivers
            }
        };
        receivers.pop();
        receivers
    }
}

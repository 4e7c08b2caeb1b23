//! The wrapped functions. Local queries such as `MPI_Comm_rank` take no time and are left alone;
//! `tests/e2e/mpi/omitted.txt` gives the reason for each omission.
//!
//! `wrappers!` in `exports/wrapper.rs` explains the clauses of a row. Its unsafe code trusts each
//! row to have the standard's parameters, to name them as `ffi/signature.rs` expects, and to give
//! each view the ones that it asks for.
//!
//! `MPI_Initialized` must never be here: the `mpi` crate's call to it is what makes the linker keep
//! the MPI library.

use super::ffi::Layout::{Counted, Equal, Typed};
use super::ffi::world::close_comm_world;
use super::ffi::{Argument, forget_all_ranks, forget_ranks_of};
use super::lifecycle::{
    aborting, finalized, finalizing, hide_missing_functions, initialized, session_finalizing,
    session_initialized, spawned,
};
use super::traffic::forget_request;
use super::waits::numbering::forget_communicator;

const ONE: Argument = Argument::ONE;

wrappers! {
    // Start and end
    MPI_Init(argc, argv) before hide_missing_functions() after initialized(init());
    MPI_Init_thread(argc, argv, required, provided)
        before hide_missing_functions() after initialized(init());
    MPI_Finalize() traces Finalize blocks finalize(world_handle())
        before finalizing(world()) after finalized() after close_comm_world();
    MPI_Abort(comm, code) before aborting(code);
    MPI_Session_init(info, handler, session) after session_initialized(session_init(session));
    MPI_Session_finalize(session) before forget_all_ranks()
        before session_finalizing(closed_session(session));
    MPI_Session_get_info(session, info);
    MPI_Session_get_num_psets(session, info, count);
    MPI_Session_get_nth_pset(session, info, n, len, name);
    MPI_Session_get_pset_info(session, name, info);
    MPI_Group_from_session_pset(session, name, group);

    // Point to point
    MPI_Send _c(buf, count, datatype, dest, tag, comm) traces Transfer waits for_peer(dest, comm)
        counts send(data(count, datatype), dest, comm);
    MPI_Bsend _c(buf, count, datatype, dest, tag, comm) traces Transfer
        counts send(data(count, datatype), dest, comm);
    MPI_Rsend _c(buf, count, datatype, dest, tag, comm) traces Transfer waits for_peer(dest, comm)
        counts send(data(count, datatype), dest, comm);
    MPI_Ssend _c(buf, count, datatype, dest, tag, comm) traces Transfer waits for_peer(dest, comm)
        counts send(data(count, datatype), dest, comm);
    MPI_Isend _c(buf, count, datatype, dest, tag, comm, request) traces Transfer
        counts nonblocking_send(data(count, datatype), dest, comm, request);
    MPI_Ibsend _c(buf, count, datatype, dest, tag, comm, request) traces Transfer
        counts nonblocking_send(data(count, datatype), dest, comm, request);
    MPI_Irsend _c(buf, count, datatype, dest, tag, comm, request) traces Transfer
        counts nonblocking_send(data(count, datatype), dest, comm, request);
    MPI_Issend _c(buf, count, datatype, dest, tag, comm, request) traces Transfer
        counts nonblocking_send(data(count, datatype), dest, comm, request);
    MPI_Send_init _c(buf, count, datatype, dest, tag, comm, request) traces Persistent
        counts send(data(count, datatype), dest, comm) later request;
    MPI_Bsend_init _c(buf, count, datatype, dest, tag, comm, request) traces Persistent
        counts send(data(count, datatype), dest, comm) later request;
    MPI_Rsend_init _c(buf, count, datatype, dest, tag, comm, request) traces Persistent
        counts send(data(count, datatype), dest, comm) later request;
    MPI_Ssend_init _c(buf, count, datatype, dest, tag, comm, request) traces Persistent
        counts send(data(count, datatype), dest, comm) later request;
    MPI_Sendrecv _c(buf, count, datatype, dest, tag, rbuf, rcount, rtype, source, rtag, comm, status) traces Transfer
        waits for_peers(source, dest, comm)
        counts send(data(count, datatype), dest, comm);
    MPI_Sendrecv_replace _c(buf, count, datatype, dest, tag, source, rtag, comm, status) traces Transfer
        waits for_peers(source, dest, comm)
        counts send(data(count, datatype), dest, comm);
    MPI_Isendrecv _c(buf, count, datatype, dest, tag, rbuf, rcount, rtype, source, rtag, comm, request) traces Transfer
        counts nonblocking_send(data(count, datatype), dest, comm, request);
    MPI_Isendrecv_replace _c(buf, count, datatype, dest, tag, source, rtag, comm, request) traces Transfer
        counts nonblocking_send(data(count, datatype), dest, comm, request);
    MPI_Recv _c(buf, count, datatype, source, tag, comm, status) traces Transfer waits for_peer(source, comm);
    MPI_Irecv _c(buf, count, datatype, source, tag, comm, request) traces Transfer
        counts nonblocking_receive(source, comm, request);
    MPI_Recv_init _c(buf, count, datatype, source, tag, comm, request) traces Persistent
        counts persistent_receive(source, comm, request);
    MPI_Probe(source, tag, comm, status) traces Probe waits for_peer(source, comm);
    MPI_Iprobe(source, tag, comm, flag, status) traces Probe;
    MPI_Mprobe(source, tag, comm, message, status) traces Transfer waits for_peer(source, comm);
    MPI_Improbe(source, tag, comm, flag, message, status) traces Transfer;
    MPI_Mrecv _c(buf, count, datatype, message, status);
    MPI_Imrecv _c(buf, count, datatype, message, request) begins request;

    // Partitioned messages
    MPI_Psend_init(buf, partitions, count, datatype, dest, tag, comm, info, request)
        counts partitioned_send(partitions, partition(count, datatype), dest, comm) later request;
    MPI_Precv_init(buf, partitions, count, datatype, source, tag, comm, info, request)
        counts persistent_receive(source, comm, request);
    MPI_Pready(partition, request);
    MPI_Pready_list(len, partitions, request);
    MPI_Pready_range(low, high, request);
    MPI_Parrived(request, partition, flag);

    // Buffers and memory
    MPI_Buffer_detach _c(buffer, size);
    MPI_Buffer_flush();
    MPI_Buffer_iflush(request) begins request;
    MPI_Comm_detach_buffer _c(comm, buffer, size);
    MPI_Comm_flush_buffer(comm);
    MPI_Comm_iflush_buffer(comm, request) begins request;
    MPI_Session_detach_buffer _c(session, buffer, size);
    MPI_Session_flush_buffer(session);
    MPI_Session_iflush_buffer(session, request) begins request;
    MPI_Alloc_mem(size, info, base);
    MPI_Free_mem(base);
    MPI_Pack _c(buf, count, datatype, packed, size, position, comm);
    MPI_Unpack _c(packed, size, position, buf, count, datatype, comm);
    MPI_Pack_external _c(representation, buf, count, datatype, packed, size, position);
    MPI_Unpack_external _c(representation, packed, size, position, buf, count, datatype);
    MPI_Reduce_local _c(buf, rbuf, count, datatype, op);
    MPI_Type_commit(datatype);

    // Requests
    MPI_Start(request) traces Start counts start(requests(ONE, request));
    MPI_Startall(count, requests) traces Start counts start(requests(count, requests));
    MPI_Request_free(freed) traces FreeRequest always forget_request(freed);
    MPI_Cancel(request) traces Cancel counts cancel(cancelled(request));
    MPI_Wait(request, status) traces Complete waits for_requests(requests(ONE, request));
    MPI_Waitall(count, requests, statuses) traces Complete waits for_requests(requests(count, requests));
    MPI_Waitany(count, requests, index, status) traces Complete waits for_requests(requests(count, requests));
    MPI_Waitsome(count, requests, done, indices, statuses) traces Complete
        waits for_requests(requests(count, requests));
    MPI_Test(request, flag, status) traces Complete;
    MPI_Testall(count, requests, flag, statuses) traces Complete;
    MPI_Testany(count, requests, index, flag, status) traces Complete;
    MPI_Testsome(count, requests, done, indices, statuses) traces Complete;
    MPI_Request_get_status(request, flag, status);
    MPI_Request_get_status_all(count, requests, flag, statuses);
    MPI_Request_get_status_any(count, requests, index, flag, status);
    MPI_Request_get_status_some(count, requests, done, indices, statuses);

    // Barriers; the other collectives are below.
    MPI_Barrier(comm) traces AllToAll blocks among(comm);
    MPI_Ibarrier(comm, request) traces AllToAll begins request;
    MPI_Barrier_init(comm, info, request) traces AllToAll;
    MPIX_Barrier_init(comm, info, request) traces AllToAll;

    // Communicators and topologies
    MPI_Comm_dup(comm, newcomm) traces Duplicate creates newcomm from comm;
    MPI_Comm_dup_with_info(comm, info, newcomm) traces Duplicate creates newcomm from comm;
    MPI_Comm_idup(comm, newcomm, request) traces Duplicate
        creates newcomm from comm begins request;
    MPI_Comm_idup_with_info(comm, info, newcomm, request) traces Duplicate
        creates newcomm from comm begins request;
    MPI_Comm_create(comm, group, newcomm) traces Split creates newcomm from comm;
    MPI_Comm_create_group(comm, group, tag, newcomm) traces Create;
    MPI_Comm_split(comm, colour, key, newcomm) traces Split creates newcomm from comm;
    MPI_Comm_split_type(comm, kind, key, info, newcomm) traces Split creates newcomm from comm;
    MPI_Comm_set_info(comm, info);
    MPI_Intercomm_merge(comm, high, newcomm) traces Split creates newcomm from comm;
    MPI_Cart_create(comm, ndims, dims, periods, reorder, newcomm) traces Split creates newcomm from comm;
    MPI_Cart_sub(comm, remain, newcomm) traces Split creates newcomm from comm;
    MPI_Graph_create(comm, nodes, offsets, edges, reorder, newcomm) traces Split creates newcomm from comm;
    MPI_Dist_graph_create(comm, n, sources, degrees, dests, weights, info, reorder, newcomm) traces Split
        creates newcomm from comm;
    MPI_Dist_graph_create_adjacent(comm, ins, sources, sweights, outs, dests, dweights, info, reorder, newcomm)
        traces Split creates newcomm from comm;
    MPI_Comm_free(freed) traces FreeCommunicator
        always forget_ranks_of(freed) always forget_communicator(freed, world_handle());
    MPI_Comm_disconnect(freed) traces FreeCommunicator
        always forget_ranks_of(freed) always forget_communicator(freed, world_handle());

    // Connecting groups, and other jobs
    MPI_Intercomm_create(comm, leader, peer_comm, remote_leader, tag, newcomm) traces Create;
    MPI_Comm_create_from_group(group, tag, info, handler, newcomm) traces Create;
    MPI_Intercomm_create_from_groups(group, leader, remote_group, remote_leader, tag, info, handler, newcomm)
        traces Create;
    MPI_Open_port(info, port);
    MPI_Close_port(port);
    MPI_Publish_name(service, info, port);
    MPI_Unpublish_name(service, info, port);
    MPI_Lookup_name(service, info, port);
    MPI_Comm_accept(port, info, root, comm, newcomm);
    MPI_Comm_connect(port, info, root, comm, newcomm);
    MPI_Comm_join(socket, newcomm);
    MPI_Comm_spawn(command, argv, procs, info, root, comm, newcomm, codes) after spawned();
    MPI_Comm_spawn_multiple(count, commands, argvs, procs, infos, root, comm, newcomm, codes)
        after spawned();

    // One-sided calls
    MPI_Win_create _c(base, size, unit, info, comm, win);
    MPI_Win_allocate _c(size, unit, info, comm, base, win);
    MPI_Win_allocate_shared _c(size, unit, info, comm, base, win);
    MPI_Win_create_dynamic(info, comm, win);
    MPI_Win_free(freed) always forget_ranks_of(freed);
    MPI_Win_set_info(win, info);
    MPI_Win_attach(win, base, size);
    MPI_Win_detach(win, base);
    MPI_Put _c(buf, count, datatype, target, displ, tcount, ttype, win)
        counts put(data(count, datatype), target(target, win));
    MPI_Get _c(buf, count, datatype, target, displ, tcount, ttype, win)
        counts get(data(count, datatype), target(target, win));
    MPI_Accumulate _c(buf, count, datatype, target, displ, tcount, ttype, op, win)
        counts put(data(count, datatype), target(target, win));
    MPI_Rput _c(buf, count, datatype, target, displ, tcount, ttype, win, request)
        counts put(data(count, datatype), target(target, win)) begins request;
    MPI_Rget _c(buf, count, datatype, target, displ, tcount, ttype, win, request)
        counts get(data(count, datatype), target(target, win)) begins request;
    MPI_Raccumulate _c(buf, count, datatype, target, displ, tcount, ttype, op, win, request)
        counts put(data(count, datatype), target(target, win)) begins request;
    MPI_Get_accumulate _c(buf, count, datatype, rbuf, rcount, rtype, target, displ, tcount, ttype, op, win)
        counts put_and_get(operand(count, datatype, op), data(rcount, rtype), target(target, win));
    MPI_Rget_accumulate _c(buf, count, datatype, rbuf, rcount, rtype, target, displ, tcount, ttype, op, win, request)
        counts put_and_get(operand(count, datatype, op), data(rcount, rtype), target(target, win)) begins request;
    MPI_Fetch_and_op(buf, rbuf, datatype, target, displ, op, win)
        counts put_and_get(operand(ONE, datatype, op), data(ONE, datatype), target(target, win));
    MPI_Compare_and_swap(buf, compare, rbuf, datatype, target, displ, win)
        counts put_and_get(data(ONE, datatype), data(ONE, datatype), target(target, win));
    MPI_Win_fence(assertion, win);
    MPI_Win_start(group, assertion, win);
    MPI_Win_complete(win);
    MPI_Win_post(group, assertion, win);
    MPI_Win_wait(win);
    MPI_Win_test(win, flag);
    MPI_Win_lock(kind, rank, assertion, win);
    MPI_Win_lock_all(assertion, win);
    MPI_Win_unlock(rank, win);
    MPI_Win_unlock_all(win);
    MPI_Win_flush(rank, win);
    MPI_Win_flush_all(win);
    MPI_Win_flush_local(rank, win);
    MPI_Win_flush_local_all(win);
    MPI_Win_sync(win);

    // Files
    MPI_File_open(comm, name, mode, info, file) io opening() then opened(name, file_at(file));
    MPI_File_close(file) io closing(file_at(file)) then other();
    MPI_File_delete(name, info);
    MPI_File_set_size(file, size) io on(file) then other();
    MPI_File_get_size(file, size) io on(file) then other();
    MPI_File_preallocate(file, size) io on(file) then other();
    MPI_File_set_info(file, info) io on(file) then other();
    MPI_File_set_view(file, displ, etype, filetype, representation, info)
        io on(file) then other();
    MPI_File_set_atomicity(file, flag) io on(file) then other();
    MPI_File_sync(file) io on(file) then finish_writes();
    MPI_File_seek(file, offset, whence) io on(file) then other();
    MPI_File_seek_shared(file, offset, whence) io on(file) then other();
    MPI_File_get_position_shared(file, offset) io on(file) then other();
    MPI_File_read _c(file, buf, count, datatype, status) needs status
        io on(file) then read(data_read(count, datatype, status));
    MPI_File_read_all _c(file, buf, count, datatype, status) needs status
        io on(file) then read(data_read(count, datatype, status));
    MPI_File_read_shared _c(file, buf, count, datatype, status) needs status
        io on(file) then read(data_read(count, datatype, status));
    MPI_File_read_ordered _c(file, buf, count, datatype, status) needs status
        io on(file) then read(data_read(count, datatype, status));
    MPI_File_read_at _c(file, offset, buf, count, datatype, status) needs status
        io on(file) then read(data_read(count, datatype, status));
    MPI_File_read_at_all _c(file, offset, buf, count, datatype, status) needs status
        io on(file) then read(data_read(count, datatype, status));
    MPI_File_iread _c(file, buf, count, datatype, request)
        io on(file) then nonblocking_read(data(count, datatype)) begins request;
    MPI_File_iread_all _c(file, buf, count, datatype, request)
        io on(file) then nonblocking_read(data(count, datatype)) begins request;
    MPI_File_iread_shared _c(file, buf, count, datatype, request)
        io on(file) then nonblocking_read(data(count, datatype)) begins request;
    MPI_File_iread_at _c(file, offset, buf, count, datatype, request)
        io on(file) then nonblocking_read(data(count, datatype)) begins request;
    MPI_File_iread_at_all _c(file, offset, buf, count, datatype, request)
        io on(file) then nonblocking_read(data(count, datatype)) begins request;
    MPI_File_read_all_begin _c(file, buf, count, datatype)
        io on(file) then read(data(count, datatype));
    MPI_File_read_all_end(file, buf, status) io on(file) then finish_reads();
    MPI_File_read_ordered_begin _c(file, buf, count, datatype)
        io on(file) then read(data(count, datatype));
    MPI_File_read_ordered_end(file, buf, status) io on(file) then finish_reads();
    MPI_File_read_at_all_begin _c(file, offset, buf, count, datatype)
        io on(file) then read(data(count, datatype));
    MPI_File_read_at_all_end(file, buf, status) io on(file) then finish_reads();
    MPI_File_write _c(file, buf, count, datatype, status)
        io on(file) then write(data(count, datatype));
    MPI_File_write_all _c(file, buf, count, datatype, status)
        io on(file) then write(data(count, datatype));
    MPI_File_write_shared _c(file, buf, count, datatype, status)
        io on(file) then write(data(count, datatype));
    MPI_File_write_ordered _c(file, buf, count, datatype, status)
        io on(file) then write(data(count, datatype));
    MPI_File_write_at _c(file, offset, buf, count, datatype, status)
        io on(file) then write(data(count, datatype));
    MPI_File_write_at_all _c(file, offset, buf, count, datatype, status)
        io on(file) then write(data(count, datatype));
    MPI_File_iwrite _c(file, buf, count, datatype, request)
        io on(file) then nonblocking_write(data(count, datatype)) begins request;
    MPI_File_iwrite_all _c(file, buf, count, datatype, request)
        io on(file) then nonblocking_write(data(count, datatype)) begins request;
    MPI_File_iwrite_shared _c(file, buf, count, datatype, request)
        io on(file) then nonblocking_write(data(count, datatype)) begins request;
    MPI_File_iwrite_at _c(file, offset, buf, count, datatype, request)
        io on(file) then nonblocking_write(data(count, datatype)) begins request;
    MPI_File_iwrite_at_all _c(file, offset, buf, count, datatype, request)
        io on(file) then nonblocking_write(data(count, datatype)) begins request;
    MPI_File_write_all_begin _c(file, buf, count, datatype)
        io on(file) then write(data(count, datatype));
    MPI_File_write_all_end(file, buf, status) io on(file) then finish_writes();
    MPI_File_write_ordered_begin _c(file, buf, count, datatype)
        io on(file) then write(data(count, datatype));
    MPI_File_write_ordered_end(file, buf, status) io on(file) then finish_writes();
    MPI_File_write_at_all_begin _c(file, offset, buf, count, datatype)
        io on(file) then write(data(count, datatype));
    MPI_File_write_at_all_end(file, buf, status) io on(file) then finish_writes();
}

collectives! {
    MPI_Bcast, MPI_Ibcast, MPI_Bcast_init, MPIX_Bcast_init
        (buf, count, datatype, root, comm) traces OneToAll
        blocks rooted_in(comm, root) counts block_if_any(rooted_data(count, datatype, root));
    MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, MPIX_Reduce_init
        (buf, rbuf, count, datatype, op, root, comm) traces AllToOne
        blocks rooted_in(comm, root) counts block_if_any(rooted_data(count, datatype, root));
    MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, MPIX_Allreduce_init
        (buf, rbuf, count, datatype, op, comm) traces AllToAll
        blocks among(comm) counts block(data(count, datatype));
    MPI_Scan, MPI_Iscan, MPI_Scan_init, MPIX_Scan_init
        (buf, rbuf, count, datatype, op, comm) traces SomeToAll
        blocks among(comm) counts block(data(count, datatype));
    MPI_Exscan, MPI_Iexscan, MPI_Exscan_init, MPIX_Exscan_init
        (buf, rbuf, count, datatype, op, comm) traces SomeToAll
        blocks among(comm) counts block(data(count, datatype));
    MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init, MPIX_Reduce_scatter_init
        (buf, rbuf, counts, datatype, op, comm) traces SomeToAll
        blocks among(comm) counts all_blocks(rank_blocks(Counted(counts, datatype), comm));
    MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init,
    MPIX_Reduce_scatter_block_init
        (buf, rbuf, count, datatype, op, comm) traces AllToAll
        blocks among(comm) counts all_blocks(rank_blocks(Equal(count, datatype), comm));
    MPI_Gather, MPI_Igather, MPI_Gather_init, MPIX_Gather_init
        (buf, count, datatype, rbuf, rcount, rtype, root, comm) traces AllToOne
        blocks rooted_in(comm, root)
        counts block_if_any(own_block(buf, Equal(count, datatype), Equal(rcount, rtype), Some(root), comm));
    MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init, MPIX_Gatherv_init
        (buf, count, datatype, rbuf, rcounts, displs, rtype, root, comm) traces AllToOne
        blocks rooted_in(comm, root)
        counts block_if_any(own_block(buf, Equal(count, datatype), Counted(rcounts, rtype), Some(root), comm));
    MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, MPIX_Scatter_init
        (buf, count, datatype, rbuf, rcount, rtype, root, comm) traces OneToAll
        blocks rooted_in(comm, root)
        counts block_if_any(own_block(rbuf, Equal(rcount, rtype), Equal(count, datatype), Some(root), comm));
    MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init, MPIX_Scatterv_init
        (buf, counts, displs, datatype, rbuf, rcount, rtype, root, comm) traces OneToAll
        blocks rooted_in(comm, root)
        counts block_if_any(own_block(rbuf, Equal(rcount, rtype), Counted(counts, datatype), Some(root), comm));
    MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, MPIX_Allgather_init
        (buf, count, datatype, rbuf, rcount, rtype, comm) traces AllToAll
        blocks among(comm)
        counts block_if_any(own_block(buf, Equal(count, datatype), Equal(rcount, rtype), None, comm));
    MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, MPIX_Allgatherv_init
        (buf, count, datatype, rbuf, rcounts, displs, rtype, comm) traces SomeToAll
        blocks among(comm)
        counts block_if_any(own_block(buf, Equal(count, datatype), Counted(rcounts, rtype), None, comm));
    MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init, MPIX_Alltoall_init
        (buf, count, datatype, rbuf, rcount, rtype, comm) traces AllToAll
        blocks among(comm)
        counts all_to_all(peer_blocks(buf, Equal(count, datatype), Equal(rcount, rtype), comm), comm);
    MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init, MPIX_Alltoallv_init
        (buf, counts, displs, datatype, rbuf, rcounts, rdispls, rtype, comm) traces SomeToAll
        blocks among(comm)
        counts all_to_all(peer_blocks(buf, Counted(counts, datatype), Counted(rcounts, rtype), comm), comm);
    MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init, MPIX_Alltoallw_init
        (buf, counts, displs, types, rbuf, rcounts, rdispls, rtypes, comm) traces SomeToAll
        blocks among(comm)
        counts all_to_all(peer_blocks(buf, Typed(counts, types), Typed(rcounts, rtypes), comm), comm);

    // Neighbourhood collectives wait only for neighbours, not for the last member, so they have no
    // `blocks`.
    MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init,
    MPIX_Neighbor_allgather_init
        (buf, count, datatype, rbuf, rcount, rtype, comm) traces Neighbourhood
        counts to_neighbours(neighbour_blocks(Equal(count, datatype), comm), comm);
    MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init,
    MPIX_Neighbor_allgatherv_init
        (buf, count, datatype, rbuf, rcounts, displs, rtype, comm) traces Neighbourhood
        counts to_neighbours(neighbour_blocks(Equal(count, datatype), comm), comm);
    MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init,
    MPIX_Neighbor_alltoall_init
        (buf, count, datatype, rbuf, rcount, rtype, comm) traces Neighbourhood
        counts to_neighbours(neighbour_blocks(Equal(count, datatype), comm), comm);
    MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init,
    MPIX_Neighbor_alltoallv_init
        (buf, counts, displs, datatype, rbuf, rcounts, rdispls, rtype, comm) traces Neighbourhood
        counts to_neighbours(neighbour_blocks(Counted(counts, datatype), comm), comm);
    MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init,
    MPIX_Neighbor_alltoallw_init
        (buf, counts, displs, types, rbuf, rcounts, rdispls, rtypes, comm) traces Neighbourhood
        counts to_neighbours(neighbour_blocks(Typed(counts, types), comm), comm);
}

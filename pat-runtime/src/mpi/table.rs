//! The wrapped functions. Local queries such as `MPI_Comm_rank` take no time and are left alone.
//!
//! `MPI_Initialized` must never be here: the `mpi` crate's call to it is what makes the linker keep
//! the MPI library.

use super::argument::Argument;
use super::collectives::Blocks::{Counted, Equal, Typed};
use super::communicators::{expect_other_jobs, forget_all};
use super::lifecycle::{after_init, before_abort, before_finalize, before_init};
use super::point_to_point;

wrappers! {
    // Start and end
    MPI_Init(argc, argv) around(|_| before_init(), after_init);
    MPI_Init_thread(argc, argv, required, provided) around(|_| before_init(), after_init);
    MPI_Finalize() around(before_finalize, |()| ());
    MPI_Abort(comm, code) around(|_| before_abort(code), |()| ());

    // Point to point
    MPI_Send(buf, count, datatype, dest, tag, comm) counts send(count, datatype, dest, comm);
    MPI_Bsend(buf, count, datatype, dest, tag, comm) counts send(count, datatype, dest, comm);
    MPI_Rsend(buf, count, datatype, dest, tag, comm) counts send(count, datatype, dest, comm);
    MPI_Ssend(buf, count, datatype, dest, tag, comm) counts send(count, datatype, dest, comm);
    MPI_Isend(buf, count, datatype, dest, tag, comm, request)
        counts send(count, datatype, dest, comm);
    MPI_Ibsend(buf, count, datatype, dest, tag, comm, request)
        counts send(count, datatype, dest, comm);
    MPI_Irsend(buf, count, datatype, dest, tag, comm, request)
        counts send(count, datatype, dest, comm);
    MPI_Issend(buf, count, datatype, dest, tag, comm, request)
        counts send(count, datatype, dest, comm);
    MPI_Send_init(buf, count, datatype, dest, tag, comm, request)
        counts prepare_send([count, datatype, dest, comm], request);
    MPI_Bsend_init(buf, count, datatype, dest, tag, comm, request)
        counts prepare_send([count, datatype, dest, comm], request);
    MPI_Rsend_init(buf, count, datatype, dest, tag, comm, request)
        counts prepare_send([count, datatype, dest, comm], request);
    MPI_Ssend_init(buf, count, datatype, dest, tag, comm, request)
        counts prepare_send([count, datatype, dest, comm], request);
    MPI_Sendrecv(buf, count, datatype, dest, tag, rbuf, rcount, rtype, source, rtag, comm, status)
        counts send(count, datatype, dest, comm);
    MPI_Sendrecv_replace(buf, count, datatype, dest, tag, source, rtag, comm, status)
        counts send(count, datatype, dest, comm);
    MPI_Recv(buf, count, datatype, source, tag, comm, status);
    MPI_Irecv(buf, count, datatype, source, tag, comm, request);
    MPI_Recv_init(buf, count, datatype, source, tag, comm, request);
    MPI_Probe(source, tag, comm, status);
    MPI_Iprobe(source, tag, comm, flag, status);
    MPI_Mprobe(source, tag, comm, message, status);
    MPI_Improbe(source, tag, comm, flag, message, status);
    MPI_Mrecv(buf, count, datatype, message, status);
    MPI_Imrecv(buf, count, datatype, message, request);
    MPI_Buffer_detach(buffer, size);

    // Requests
    MPI_Start(request) counts start(1, request);
    MPI_Startall(count, requests) counts start(count.count(), requests);
    MPI_Request_free(request) always(point_to_point::forget(request));
    MPI_Cancel(request);
    MPI_Wait(request, status);
    MPI_Waitall(count, requests, statuses);
    MPI_Waitany(count, requests, index, status);
    MPI_Waitsome(count, requests, done, indices, statuses);
    MPI_Test(request, flag, status);
    MPI_Testall(count, requests, flag, statuses);
    MPI_Testany(count, requests, index, flag, status);
    MPI_Testsome(count, requests, done, indices, statuses);
    MPI_Request_get_status(request, flag, status);

    // Blocking collectives
    MPI_Barrier(comm) sync comm;
    MPI_Bcast(buf, count, datatype, root, comm) sync comm counts rooted(count, datatype, root);
    MPI_Reduce(buf, rbuf, count, datatype, op, root, comm)
        sync comm counts rooted(count, datatype, root);
    MPI_Allreduce(buf, rbuf, count, datatype, op, comm) sync comm counts whole(count, datatype);
    MPI_Scan(buf, rbuf, count, datatype, op, comm) sync comm counts whole(count, datatype);
    MPI_Exscan(buf, rbuf, count, datatype, op, comm) sync comm counts whole(count, datatype);
    MPI_Reduce_scatter(buf, rbuf, counts, datatype, op, comm)
        sync comm counts reduce_scatter(Counted(counts, datatype), comm);
    MPI_Reduce_scatter_block(buf, rbuf, count, datatype, op, comm)
        sync comm counts reduce_scatter(Equal(count, datatype), comm);
    MPI_Gather(buf, count, datatype, rbuf, rcount, rtype, root, comm)
        sync comm counts own_block(buf, Equal(count, datatype), Equal(rcount, rtype), Some(root), comm);
    MPI_Gatherv(buf, count, datatype, rbuf, rcounts, displs, rtype, root, comm)
        sync comm counts own_block(buf, Equal(count, datatype), Counted(rcounts, rtype), Some(root), comm);
    MPI_Scatter(buf, count, datatype, rbuf, rcount, rtype, root, comm)
        sync comm counts own_block(rbuf, Equal(rcount, rtype), Equal(count, datatype), Some(root), comm);
    MPI_Scatterv(buf, counts, displs, datatype, rbuf, rcount, rtype, root, comm)
        sync comm counts own_block(rbuf, Equal(rcount, rtype), Counted(counts, datatype), Some(root), comm);
    MPI_Allgather(buf, count, datatype, rbuf, rcount, rtype, comm)
        sync comm counts own_block(buf, Equal(count, datatype), Equal(rcount, rtype), None, comm);
    MPI_Allgatherv(buf, count, datatype, rbuf, rcounts, displs, rtype, comm)
        sync comm counts own_block(buf, Equal(count, datatype), Counted(rcounts, rtype), None, comm);
    MPI_Alltoall(buf, count, datatype, rbuf, rcount, rtype, comm)
        sync comm counts all_to_all(buf, Equal(count, datatype), Equal(rcount, rtype), comm);
    MPI_Alltoallv(buf, counts, displs, datatype, rbuf, rcounts, rdispls, rtype, comm)
        sync comm counts all_to_all(buf, Counted(counts, datatype), Counted(rcounts, rtype), comm);
    MPI_Alltoallw(buf, counts, displs, types, rbuf, rcounts, rdispls, rtypes, comm)
        sync comm counts all_to_all(buf, Typed(counts, types), Typed(rcounts, rtypes), comm);

    // Neighbourhood collectives wait only for neighbours, so a barrier would invent waits.
    MPI_Neighbor_allgather(buf, count, datatype, rbuf, rcount, rtype, comm)
        counts to_neighbours(Equal(count, datatype), comm);
    MPI_Neighbor_allgatherv(buf, count, datatype, rbuf, rcounts, displs, rtype, comm)
        counts to_neighbours(Equal(count, datatype), comm);
    MPI_Neighbor_alltoall(buf, count, datatype, rbuf, rcount, rtype, comm)
        counts to_neighbours(Equal(count, datatype), comm);
    MPI_Neighbor_alltoallv(buf, counts, displs, datatype, rbuf, rcounts, rdispls, rtype, comm)
        counts to_neighbours(Counted(counts, datatype), comm);
    MPI_Neighbor_alltoallw(buf, counts, displs, types, rbuf, rcounts, rdispls, rtypes, comm)
        counts to_neighbours(Typed(counts, types), comm);

    // Nonblocking collectives
    MPI_Ibarrier(comm, request);
    MPI_Ibcast(buf, count, datatype, root, comm, request) counts rooted(count, datatype, root);
    MPI_Ireduce(buf, rbuf, count, datatype, op, root, comm, request)
        counts rooted(count, datatype, root);
    MPI_Iallreduce(buf, rbuf, count, datatype, op, comm, request) counts whole(count, datatype);
    MPI_Iscan(buf, rbuf, count, datatype, op, comm, request) counts whole(count, datatype);
    MPI_Iexscan(buf, rbuf, count, datatype, op, comm, request) counts whole(count, datatype);
    MPI_Ireduce_scatter(buf, rbuf, counts, datatype, op, comm, request)
        counts reduce_scatter(Counted(counts, datatype), comm);
    MPI_Ireduce_scatter_block(buf, rbuf, count, datatype, op, comm, request)
        counts reduce_scatter(Equal(count, datatype), comm);
    MPI_Igather(buf, count, datatype, rbuf, rcount, rtype, root, comm, request)
        counts own_block(buf, Equal(count, datatype), Equal(rcount, rtype), Some(root), comm);
    MPI_Igatherv(buf, count, datatype, rbuf, rcounts, displs, rtype, root, comm, request)
        counts own_block(buf, Equal(count, datatype), Counted(rcounts, rtype), Some(root), comm);
    MPI_Iscatter(buf, count, datatype, rbuf, rcount, rtype, root, comm, request)
        counts own_block(rbuf, Equal(rcount, rtype), Equal(count, datatype), Some(root), comm);
    MPI_Iscatterv(buf, counts, displs, datatype, rbuf, rcount, rtype, root, comm, request)
        counts own_block(rbuf, Equal(rcount, rtype), Counted(counts, datatype), Some(root), comm);
    MPI_Iallgather(buf, count, datatype, rbuf, rcount, rtype, comm, request)
        counts own_block(buf, Equal(count, datatype), Equal(rcount, rtype), None, comm);
    MPI_Iallgatherv(buf, count, datatype, rbuf, rcounts, displs, rtype, comm, request)
        counts own_block(buf, Equal(count, datatype), Counted(rcounts, rtype), None, comm);
    MPI_Ialltoall(buf, count, datatype, rbuf, rcount, rtype, comm, request)
        counts all_to_all(buf, Equal(count, datatype), Equal(rcount, rtype), comm);
    MPI_Ialltoallv(buf, counts, displs, datatype, rbuf, rcounts, rdispls, rtype, comm, request)
        counts all_to_all(buf, Counted(counts, datatype), Counted(rcounts, rtype), comm);
    MPI_Ialltoallw(buf, counts, displs, types, rbuf, rcounts, rdispls, rtypes, comm, request)
        counts all_to_all(buf, Typed(counts, types), Typed(rcounts, rtypes), comm);
    MPI_Ineighbor_allgather(buf, count, datatype, rbuf, rcount, rtype, comm, request)
        counts to_neighbours(Equal(count, datatype), comm);
    MPI_Ineighbor_allgatherv(buf, count, datatype, rbuf, rcounts, displs, rtype, comm, request)
        counts to_neighbours(Equal(count, datatype), comm);
    MPI_Ineighbor_alltoall(buf, count, datatype, rbuf, rcount, rtype, comm, request)
        counts to_neighbours(Equal(count, datatype), comm);
    MPI_Ineighbor_alltoallv(buf, counts, displs, datatype, rbuf, rcounts, rdispls, rtype, comm, request)
        counts to_neighbours(Counted(counts, datatype), comm);
    MPI_Ineighbor_alltoallw(buf, counts, displs, types, rbuf, rcounts, rdispls, rtypes, comm, request)
        counts to_neighbours(Typed(counts, types), comm);

    // Communicators and topologies
    MPI_Comm_dup(comm, new);
    MPI_Comm_dup_with_info(comm, info, new);
    MPI_Comm_idup(comm, new, request);
    MPI_Comm_create(comm, group, new);
    MPI_Comm_create_group(comm, group, tag, new);
    MPI_Comm_split(comm, colour, key, new);
    MPI_Comm_split_type(comm, kind, key, info, new);
    MPI_Comm_set_info(comm, info);
    MPI_Intercomm_merge(comm, high, new);
    MPI_Cart_create(comm, ndims, dims, periods, reorder, new);
    MPI_Cart_sub(comm, remain, new);
    MPI_Graph_create(comm, nodes, index, edges, reorder, new);
    MPI_Dist_graph_create(comm, n, sources, degrees, dests, weights, info, reorder, new);
    MPI_Dist_graph_create_adjacent(comm, ins, sources, sweights, outs, dests, dweights, info, reorder, new);
    MPI_Comm_free(comm) always(forget_all());
    MPI_Comm_disconnect(comm) always(forget_all());

    // The ways to meet another job
    MPI_Intercomm_create(comm, leader, peer_comm, remote_leader, tag, new)
        always(expect_other_jobs());
    MPI_Comm_accept(port, info, root, comm, new) always(expect_other_jobs());
    MPI_Comm_connect(port, info, root, comm, new) always(expect_other_jobs());
    MPI_Comm_join(socket, new) always(expect_other_jobs());
    MPI_Comm_spawn(command, argv, procs, info, root, comm, new, codes) always(expect_other_jobs());
    MPI_Comm_spawn_multiple(count, commands, argvs, procs, infos, root, comm, new, codes)
        always(expect_other_jobs());

    // One-sided calls
    MPI_Win_create(base, size, unit, info, comm, win);
    MPI_Win_allocate(size, unit, info, comm, base, win);
    MPI_Win_allocate_shared(size, unit, info, comm, base, win);
    MPI_Win_create_dynamic(info, comm, win);
    MPI_Win_free(win);
    MPI_Win_set_info(win, info);
    MPI_Win_attach(win, base, size);
    MPI_Win_detach(win, base);
    MPI_Put(buf, count, datatype, target, displ, tcount, ttype, win);
    MPI_Get(buf, count, datatype, target, displ, tcount, ttype, win);
    MPI_Accumulate(buf, count, datatype, target, displ, tcount, ttype, op, win);
    MPI_Rput(buf, count, datatype, target, displ, tcount, ttype, win, request);
    MPI_Rget(buf, count, datatype, target, displ, tcount, ttype, win, request);
    MPI_Raccumulate(buf, count, datatype, target, displ, tcount, ttype, op, win, request);
    MPI_Get_accumulate(buf, count, datatype, rbuf, rcount, rtype, target, displ, tcount, ttype, op, win);
    MPI_Rget_accumulate(buf, count, datatype, rbuf, rcount, rtype, target, displ, tcount, ttype, op, win, request);
    MPI_Fetch_and_op(buf, rbuf, datatype, target, displ, op, win);
    MPI_Compare_and_swap(buf, compare, rbuf, datatype, target, displ, win);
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
    MPI_File_open(comm, name, mode, info, file);
    MPI_File_close(file);
    MPI_File_delete(name, info);
    MPI_File_set_size(file, size);
    MPI_File_get_size(file, size);
    MPI_File_preallocate(file, size);
    MPI_File_set_info(file, info);
    MPI_File_set_view(file, displ, etype, filetype, representation, info);
    MPI_File_set_atomicity(file, flag);
    MPI_File_sync(file);
    MPI_File_seek(file, offset, whence);
    MPI_File_seek_shared(file, offset, whence);
    MPI_File_get_position_shared(file, offset);
    MPI_File_read(file, buf, count, datatype, status);
    MPI_File_read_all(file, buf, count, datatype, status);
    MPI_File_read_shared(file, buf, count, datatype, status);
    MPI_File_read_ordered(file, buf, count, datatype, status);
    MPI_File_read_at(file, offset, buf, count, datatype, status);
    MPI_File_read_at_all(file, offset, buf, count, datatype, status);
    MPI_File_iread(file, buf, count, datatype, request);
    MPI_File_iread_all(file, buf, count, datatype, request);
    MPI_File_iread_shared(file, buf, count, datatype, request);
    MPI_File_iread_at(file, offset, buf, count, datatype, request);
    MPI_File_iread_at_all(file, offset, buf, count, datatype, request);
    MPI_File_read_all_begin(file, buf, count, datatype);
    MPI_File_read_all_end(file, buf, status);
    MPI_File_read_ordered_begin(file, buf, count, datatype);
    MPI_File_read_ordered_end(file, buf, status);
    MPI_File_read_at_all_begin(file, offset, buf, count, datatype);
    MPI_File_read_at_all_end(file, buf, status);
    MPI_File_write(file, buf, count, datatype, status);
    MPI_File_write_all(file, buf, count, datatype, status);
    MPI_File_write_shared(file, buf, count, datatype, status);
    MPI_File_write_ordered(file, buf, count, datatype, status);
    MPI_File_write_at(file, offset, buf, count, datatype, status);
    MPI_File_write_at_all(file, offset, buf, count, datatype, status);
    MPI_File_iwrite(file, buf, count, datatype, request);
    MPI_File_iwrite_all(file, buf, count, datatype, request);
    MPI_File_iwrite_shared(file, buf, count, datatype, request);
    MPI_File_iwrite_at(file, offset, buf, count, datatype, request);
    MPI_File_iwrite_at_all(file, offset, buf, count, datatype, request);
    MPI_File_write_all_begin(file, buf, count, datatype);
    MPI_File_write_all_end(file, buf, status);
    MPI_File_write_ordered_begin(file, buf, count, datatype);
    MPI_File_write_ordered_end(file, buf, status);
    MPI_File_write_at_all_begin(file, offset, buf, count, datatype);
    MPI_File_write_at_all_end(file, buf, status);
}

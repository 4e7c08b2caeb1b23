! Writes an unformatted and a formatted file, and reads the first back.
program files
  implicit none
  double precision :: values(100000)
  integer :: unit, i

  values = 1
  open (newunit=unit, file='binary.dat', form='unformatted', access='stream')
  write (unit) values
  close (unit)
  open (newunit=unit, file='binary.dat', form='unformatted', access='stream')
  read (unit) values
  close (unit)
  open (newunit=unit, file='text.dat')
  write (unit, '(i8)') (i, i=1, 500)
  close (unit)
end program
